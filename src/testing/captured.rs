use std::fmt::{self, Write};
use std::ops::Deref;

use super::Query;
use super::sight::Sight;
use crate::{Profile, Row};

/// A [`Profile`], with queries and assertions. Any profile converts into one.
///
/// An assertion that fails panics at the caller's line, and prints the rows that it is about. One that
/// could not have seen what it is asked about fails too. One that holds gives the profile back, so that
/// they chain.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Captured {
    profile: Profile,
    /// `None` for a profile that is not from a capture.
    pub(super) sight: Option<Sight>,
}

impl From<Profile> for Captured {
    fn from(profile: Profile) -> Captured {
        Captured { profile, sight: None }
    }
}

impl From<Captured> for Profile {
    fn from(captured: Captured) -> Profile {
        captured.profile
    }
}

impl Deref for Captured {
    type Target = Profile;

    fn deref(&self) -> &Profile {
        &self.profile
    }
}

impl fmt::Display for Captured {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.profile, f)
    }
}

pub(super) fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// As in `10 calls, 1 build`.
pub(super) fn counts(row: &Row) -> String {
    let builds = (row.builds > 0).then(|| counted(row.builds, "build"));
    let counts: Vec<String> =
        row.calls.map(|calls| counted(calls, "call")).into_iter().chain(builds).collect();
    if counts.is_empty() { "no call has ended".to_owned() } else { counts.join(", ") }
}

impl Captured {
    pub(super) fn with_sight(profile: Profile, sight: Sight) -> Captured {
        Captured { profile, sight: Some(sight) }
    }

    /// Panics with the rows that it is about, or with all if there are none.
    #[track_caller]
    pub(super) fn fail(&self, complaint: &str, relevant: &[&Row]) -> ! {
        let all: Vec<&Row> = self.rows.iter().collect();
        let (heading, rows) = match (relevant, &all[..]) {
            ([], []) => ("The profile has no rows.", relevant),
            ([], all) => ("All rows:", all),
            _ => ("The rows:", relevant),
        };
        let mut text = format!("{complaint}\n{heading}");
        for row in rows {
            let path = row.names().collect::<Vec<_>>().join(" > ");
            let _ = write!(text, "\n  {} ({}): {}", path.escape_debug(), row.mode, counts(row));
            if let (Some(peak), Some(net)) = (row.peak_bytes, row.delta_bytes) {
                let _ = write!(text, ", peak {peak} B, net {net:+} B");
            }
            if !row.function.is_empty() {
                let _ = write!(text, ", in {}", row.function);
            }
        }
        panic!("{text}")
    }

    /// The rows that `query` picks.
    pub fn find(&self, query: impl Query) -> Vec<&Row> {
        self.rows.iter().filter(|row| query.picks_among(row, &self.rows)).collect()
    }

    /// Their timed calls together.
    pub fn call_count(&self, query: impl Query) -> u64 {
        self.find(query).iter().filter_map(|row| row.calls).sum()
    }

    /// Their builds together.
    pub fn build_count(&self, query: impl Query) -> u64 {
        self.find(query).iter().map(|row| row.builds).sum()
    }

    /// The call tree with its counts, and without times, sizes or lines, for snapshot tests. A row has its
    /// mode after it if that is not the first row's.
    pub fn outline(&self) -> String {
        let mut text = String::new();
        for row in &self.rows {
            let mode = if row.mode == self.rows[0].mode {
                String::new()
            } else {
                format!(" ({})", row.mode)
            };
            let indent = "  ".repeat(row.path.len().saturating_sub(1));
            let _ = writeln!(text, "{indent}{}{mode}: {}", row.name().escape_debug(), counts(row));
        }
        text
    }
}
