from epiarbor.report.tracks import bigwig_files as bigwig_files
