//! The timings of several ranks: as text between them, and as one.

use std::time::Duration;

use super::refusal;
use crate::timer::timing::mean;
use crate::{FirstCall, Result, Timing};

/// One line of nanoseconds for the first call's parts, and one for the runs.
pub(super) fn encode(timing: &Timing) -> String {
    let line = |times: &[Duration]| {
        times.iter().map(|time| format!("{} ", time.as_nanos())).collect::<String>()
    };
    let first = timing.first.map(|first| line(&[first.trace, first.compile, first.run]));
    format!("{}\n{}", first.unwrap_or_default(), line(&timing.runs))
}

pub(super) fn decode(text: &str) -> Option<Timing> {
    let times = |line: &str| {
        line.split_whitespace()
            .map(|ns| ns.parse().ok().map(Duration::from_nanos))
            .collect::<Option<Vec<_>>>()
    };
    let (first, runs) = text.split_once('\n')?;
    let first = match times(first)?[..] {
        [] => None,
        [trace, compile, run] => Some(FirstCall { trace, compile, run }),
        _ => return None,
    };
    Some(Timing { first, runs: times(runs)?, listing: None })
}

/// Each time is the mean across the ranks. The executable is that of rank 0.
pub(super) fn averaged(ranks: &[Timing]) -> Result<Timing> {
    let count = ranks[0].runs.len();
    if let Some(rank) = ranks.iter().position(|timing| timing.runs.len() != count) {
        let other = ranks[rank].runs.len();
        return Err(refusal(format!(
            "rank 0 has {count} runs and rank {rank} has {other}, so they cannot be averaged"
        )));
    }
    let firsts: Option<Vec<FirstCall>> = ranks.iter().map(|timing| timing.first).collect();
    let part = |part: fn(&FirstCall) -> Duration| mean(firsts.as_ref()?.iter().map(part));
    let first = || {
        Some(FirstCall {
            trace: part(|it| it.trace)?,
            compile: part(|it| it.compile)?,
            run: part(|it| it.run)?,
        })
    };
    let runs =
        (0..count).filter_map(|run| mean(ranks.iter().map(|timing| timing.runs[run]))).collect();
    Ok(Timing { first: first(), runs, listing: ranks[0].listing.clone() })
}
