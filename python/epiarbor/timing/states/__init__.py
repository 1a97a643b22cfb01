"""What a segmentation says about its states, its tracks and its genome."""
