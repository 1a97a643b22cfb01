//! Divides a timing profile into its peaks, its troughs, and the slopes between them.

/// What a bin is part of. Forks move from an initiation zone to a termination zone.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(u8)]
pub enum Zone {
    /// A stretch at the profile's end, where it cannot be seen to turn.
    Unknown = 0,
    Initiation = 1,
    Rightward = 2,
    Termination = 3,
    Leftward = 4,
}

/// The zone of each bin of an unbroken profile, which is high where replication is early.
///
/// A peak or a trough counts if its prominence is at least `least`. Its zone reaches as far as the
/// profile stays within `least` of it, and no further than half way to the next.
pub fn label_zones(profile: &[f64], least: f64) -> Vec<Zone> {
    let mut zones = vec![Zone::Unknown; profile.len()];
    let turns = turning_points(profile, least);
    for (number, pair) in turns.windows(2).enumerate() {
        let (from, to) = (pair[0], pair[1]);
        let reach = least.min((profile[from] - profile[to]).abs() / 2.0);
        let is_near = |turn: usize, bin: usize| (profile[bin] - profile[turn]).abs() < reach;
        let slope_start = (from..to).rfind(|&bin| is_near(from, bin)).unwrap_or(from) + 1;
        let slope_stop = (slope_start..to).find(|&bin| is_near(to, bin)).unwrap_or(to);
        let [left, slope, right] = if profile[from] > profile[to] {
            [Zone::Initiation, Zone::Rightward, Zone::Termination]
        } else {
            [Zone::Termination, Zone::Leftward, Zone::Initiation]
        };
        if number > 0 {
            zones[from..slope_start].fill(left);
        }
        zones[slope_start..slope_stop].fill(slope);
        if number + 2 < turns.len() {
            zones[slope_stop..=to].fill(right);
        }
    }
    zones
}

/// Peaks and troughs in turn, each at least `least` from the last. The outer two are open-ended.
fn turning_points(profile: &[f64], least: f64) -> Vec<usize> {
    let mut turns = Vec::new();
    let (mut highest, mut lowest) = (0, 0);
    let mut is_rising = None;
    for (bin, &value) in profile.iter().enumerate() {
        if value > profile[highest] {
            highest = bin;
        }
        if value < profile[lowest] {
            lowest = bin;
        }
        if is_rising != Some(false) && profile[highest] - value >= least {
            turns.push(highest);
            (is_rising, lowest) = (Some(false), bin);
        } else if is_rising != Some(true) && value - profile[lowest] >= least {
            turns.push(lowest);
            (is_rising, highest) = (Some(true), bin);
        }
    }
    turns.extend(is_rising.map(|is_rising| if is_rising { highest } else { lowest }));
    turns
}
