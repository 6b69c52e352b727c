use std::sync::Arc;
use std::time::{Duration, Instant};

use tracing_core::Dispatch;

use crate::findings::{TOLERABLE_SLOWDOWN, finding, instead_of, too_short};
use crate::record::{Recorder, Route};
use crate::subscriber::subscriber;
use crate::text::units::{bytes, duration};
use crate::{Finding, Profile, Row};

const LEAST_ROUNDS: usize = 5;
const MOST_ROUNDS: usize = 101;
/// Further rounds are made only within this time.
const PATIENCE: Duration = Duration::from_secs(2);
/// Beyond this, what is left of the probed time after the probes' cost is more than noise.
const UNEXPLAINED_SLOWDOWN: f64 = 1.15;

/// An array that would need more than this to explain the extra time is not blamed for it.
const MOST_NS_FOR_A_BYTE: u64 = 8;

/// The same work in the modes `Whole`, `Steps` and `Probes`. It displays as a table, like a [`Profile`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Comparison {
    /// The fused run, which the others are held against.
    pub whole: Measurement,
    /// The run in steps.
    pub steps: Measurement,
    /// The probed run.
    pub probes: Measurement,
    /// How many times the work was measured in each mode.
    pub rounds: usize,
    /// Where a mode distorts, and what to use instead.
    pub findings: Vec<Finding>,
}

/// One mode's side of a [`Comparison`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Measurement {
    /// All rounds together.
    pub profile: Profile,
    /// The median time of a round's profiled calls, with the cost of measuring them.
    pub median_ns: u64,
    /// That time over the fused one. `None` if nothing was timed.
    pub slowdown: Option<f64>,
}

/// One mode's recorder, and its time in each round.
struct Contender {
    recorder: Arc<Recorder>,
    dispatch: Dispatch,
    /// As elapsed, and without the probes' cost.
    rounds: Vec<[u64; 2]>,
}

impl Contender {
    fn new(recorder: Arc<Recorder>) -> Contender {
        let dispatch = subscriber(Route::to(&recorder));
        Contender { recorder, dispatch, rounds: Vec::new() }
    }

    fn totals(&self) -> [u64; 2] {
        let rows = self.recorder.report().rows;
        let run_ns: u64 =
            rows.iter().filter(|row| row.parent.is_none()).filter_map(|row| row.total_ns).sum();
        [run_ns + rows.iter().filter_map(|row| row.probe_ns).sum::<u64>(), run_ns]
    }

    fn measure(&mut self, work: impl FnOnce(&Dispatch)) {
        let before = self.totals();
        work(&self.dispatch);
        let after = self.totals();
        self.rounds.push([after[0] - before[0], after[1] - before[1]]);
    }

    /// As elapsed, and without the probes' cost.
    fn medians_ns(&self) -> [u64; 2] {
        [0, 1].map(|figure| {
            let mut times: Vec<u64> = self.rounds.iter().map(|round| round[figure]).collect();
            times.sort_unstable();
            times[times.len() / 2]
        })
    }

    fn ratio_to(&self, fused: &Contender, figure: usize) -> Option<f64> {
        let [fused_ns, _] = fused.medians_ns();
        (fused_ns > 0).then(|| self.medians_ns()[figure] as f64 / fused_ns as f64)
    }

    fn measurement(&self, fused: &Contender) -> Measurement {
        let [median_ns, _] = self.medians_ns();
        Measurement {
            profile: self.recorder.report(),
            median_ns,
            slowdown: self.ratio_to(fused, 0),
        }
    }
}

/// Calls `run_in` with the name of each mode and the subscriber to report to: once to warm up, and then in turns.
pub fn measure_modes(
    new_recorder: impl Fn() -> Arc<Recorder>,
    mut run_in: impl FnMut(&'static str, &Dispatch),
) -> Comparison {
    const MODES: [&str; 3] = ["whole", "steps", "probes"];
    let mut warm_up = Contender::new(new_recorder());
    MODES.into_iter().for_each(|mode| warm_up.measure(|to| run_in(mode, to)));

    let mut contenders = MODES.map(|_| Contender::new(new_recorder()));
    let (start, mut rounds) = (Instant::now(), 0);
    while rounds < LEAST_ROUNDS || (rounds < MOST_ROUNDS && start.elapsed() < PATIENCE) {
        // No mode always follows the same other, whose leftovers it would meet.
        for turn in (rounds..rounds + MODES.len()).map(|turn| turn % MODES.len()) {
            contenders[turn].measure(|to| run_in(MODES[turn], to));
        }
        rounds += 1;
    }

    let [whole, steps, probes] = contenders.each_ref().map(|it| it.measurement(&contenders[0]));
    let mut comparison = Comparison { whole, steps, probes, rounds, findings: Vec::new() };
    comparison.findings = comparison.make_findings(contenders[2].ratio_to(&contenders[0], 1));
    comparison
}

impl Comparison {
    fn make_findings(&self, slowdown_without_probes: Option<f64>) -> Vec<Finding> {
        let fallback =
            self.probes.profile.findings.iter().find(|finding| finding.kind == "fallback");
        let mut findings: Vec<Finding> = fallback.cloned().into_iter().collect();
        let sides = [("steps", &self.steps), ("probes", &self.probes)];
        for (mode, side) in &sides[..if fallback.is_some() { 1 } else { 2 }] {
            if let Some(slowdown) = side.slowdown.filter(|&slowdown| slowdown > TOLERABLE_SLOWDOWN)
            {
                let message = format!(
                    "The mode {mode} took {slowdown:.2} times as long as the fused program, so its shares \
                     are distorted. {}",
                    instead_of(mode)
                );
                findings.push(finding("slowdown", message));
            }
            findings.extend(too_short(&side.profile.rows));
        }
        if let Some(slowdown) =
            slowdown_without_probes.filter(|&slowdown| slowdown > UNEXPLAINED_SLOWDOWN)
        {
            findings.push(self.prevented_fusion(slowdown));
        }
        findings
    }

    fn prevented_fusion(&self, slowdown: f64) -> Finding {
        let extra_ns = (self.whole.median_ns as f64 * (slowdown - 1.0)) as u64;
        let handover = |row: &Row| {
            let (all_bytes, to) = row.feeds.0.clone()?;
            Some((all_bytes / self.rounds as u64, row.name().to_owned(), to))
        };
        let largest = self.probes.profile.rows.iter().filter_map(handover).max();
        let cause = match largest
            .filter(|(size, ..)| size.saturating_mul(MOST_NS_FOR_A_BYTE) >= extra_ns)
        {
            Some((size, from, to)) => format!(
                ", most of all `{from}` with `{to}`: in each run {} go through memory between them. Read \
                 those two together, or put them in one step.",
                bytes(size)
            ),
            None => ", and from making one kernel of a small loop. No two steps account for it."
                .to_owned(),
        };
        let message = format!(
            "With the probes' own cost taken out, the probed program still took {slowdown:.2} times as long \
             as the fused one, {} more. Probes keep XLA from fusing across steps{cause}",
            duration(extra_ns),
        );
        finding("fusion", message)
    }
}
