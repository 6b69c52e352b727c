//! Which steps get a row.

use std::cell::RefCell;
use std::convert::Infallible;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, LazyLock, Mutex};

use crate::cache::lock;
use crate::graph::{Builder, Kind, Rewrite, Step, Vars};
use crate::pattern::matches;
use crate::{context, report};

/// Chooses the steps that [`Steps`](crate::Mode::Steps) and [`Probes`](crate::Mode::Probes) measure.
///
/// A step that is left out is fused into its parent, and the steps inside it move up. The outermost
/// compiled call is always measured.
///
/// ```
/// use jab_profiler::StepFilter;
/// use jab_profiler::prelude::*;
///
/// #[profile]
/// fn forward(x: &Array) -> Array {
///     let x = profile_scope!("layer_0", { x.matmul(x) });
///     profile_scope!("norm", { &x / x.max() })
/// }
///
/// let profiler = Profiler::init();
/// let _guard = profile_mode!(Mode::Probes);
/// StepFilter::all().only("layer_*").apply(|| forward(&Array::eye(2, DType::F32)));
///
/// let profile = profiler.report();
/// assert!(profile.row(&["forward", "layer_0"]).is_some());
/// assert!(profile.row(&["forward", "norm"]).is_none());
/// ```
///
/// In a pattern, `*` stands for any text. `JAB_DEPTH=2` and `JAB_STEPS=layer_*,-layer_0` set the first
/// default: the patterns are for [`only`](Self::only), or after a `-` for [`skip`](Self::skip).
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct StepFilter {
    depth: Option<usize>,
    only: Vec<Arc<str>>,
    skip: Vec<Arc<str>>,
}

static DEFAULT: LazyLock<Mutex<StepFilter>> =
    LazyLock::new(|| Mutex::new(StepFilter::from_environment()));

thread_local! {
    static OVERRIDE: RefCell<Option<StepFilter>> = const { RefCell::new(None) };
}

impl StepFilter {
    /// Keeps every step.
    pub fn all() -> StepFilter {
        StepFilter::default()
    }

    /// Keeps at most `depth` levels of steps under the outermost compiled call.
    #[must_use]
    pub fn max_depth(self, depth: usize) -> StepFilter {
        StepFilter { depth: Some(depth), ..self }
    }

    /// Keeps only the steps whose name matches this pattern, or another that is given here.
    #[must_use]
    pub fn only(mut self, pattern: &str) -> StepFilter {
        self.only.push(pattern.into());
        self
    }

    /// Leaves out the steps whose name matches `pattern`.
    #[must_use]
    pub fn skip(mut self, pattern: &str) -> StepFilter {
        self.skip.push(pattern.into());
        self
    }

    /// Makes this the filter of every thread that is not inside an [`apply`](Self::apply).
    pub fn set_default(self) {
        *lock(&DEFAULT) = self;
    }

    /// Runs `work` with this filter in force on the current thread.
    pub fn apply<R>(&self, work: impl FnOnce() -> R) -> R {
        struct Restore(Option<StepFilter>);
        impl Drop for Restore {
            fn drop(&mut self) {
                OVERRIDE.set(self.0.take());
            }
        }
        let _outer = Restore(OVERRIDE.replace(Some(self.clone())));
        work()
    }

    fn from_environment() -> StepFilter {
        let variable =
            |name| std::env::var_os(name).unwrap_or_default().to_string_lossy().trim().to_owned();
        let depth = variable("JAB_DEPTH");
        let mut filter = StepFilter { depth: depth.parse().ok(), ..StepFilter::all() };
        if filter.depth.is_none() && !depth.is_empty() {
            let message = format!(
                "JAB_DEPTH: {depth:?} is not a whole number from 0 up. Running with no limit."
            );
            report::warn("wrong_filter", &message);
        }
        for pattern in
            variable("JAB_STEPS").split(',').map(str::trim).filter(|word| !word.is_empty())
        {
            filter = match pattern.strip_prefix('-') {
                Some(skipped) => filter.skip(skipped),
                None => filter.only(pattern),
            };
        }
        filter
    }

    pub(crate) fn current() -> StepFilter {
        StepFilter::applied().unwrap_or_else(|| lock(&DEFAULT).clone())
    }

    /// What [`apply`](Self::apply) has put in force on this thread.
    pub(crate) fn applied() -> Option<StepFilter> {
        OVERRIDE.try_with(|filter| filter.borrow().clone()).ok().flatten()
    }

    /// Says so if `thinned` has no steps because no name matches.
    pub(crate) fn check_matches(&self, thinned: &Step) {
        static REPORTED: AtomicBool = AtomicBool::new(false);
        if !thinned.graph.contents.steps && !self.only.is_empty() && self.depth != Some(0) {
            let message = format!(
                "No step of `{}` matches the filter {:?}.",
                thinned.label.name(),
                self.only
            );
            report::recurring_finding(&REPORTED, "wrong_filter", &message);
        }
    }

    fn keeps(&self, name: &str) -> bool {
        let any_matches =
            |patterns: &[Arc<str>]| patterns.iter().any(|pattern| matches(pattern, name));
        self.depth != Some(0)
            && (self.only.is_empty() || any_matches(&self.only))
            && !any_matches(&self.skip)
    }

    /// `step` with the steps inside it that are left out inlined, or `None` if none is.
    pub(crate) fn thin_out(&self, step: &Step) -> Option<Arc<Step>> {
        if !step.graph.contents.steps || *self == StepFilter::all() {
            return None;
        }
        let entry = step.filtered.entry(self);
        let Ok(thinned) = entry.get_or_build(|| {
            let mut rule = ThinOut { filter: self, has_changed: false };
            let graph = rule.rewrite(&step.graph);
            let thinned = || {
                Arc::new(Step {
                    is_repeat: step.is_repeat,
                    reason: step.reason.clone(),
                    ..Step::new(step.label.clone(), graph, step.passing.clone())
                })
            };
            Ok::<_, Infallible>(rule.has_changed.then(thinned))
        });
        thinned.clone()
    }
}

/// Tells a sandbox of all steps in `step`, for a call that measures none of them.
pub(crate) fn note_all_fused(step: &Step) {
    if context::sandbox().is_some() {
        StepFilter::all().max_depth(0).thin_out(step);
    }
}

/// Runs `work` with the filter that was applied on this thread, or with none, whatever the default is.
pub fn with_own_filter<R>(work: impl FnOnce() -> R) -> R {
    StepFilter::applied().unwrap_or_default().apply(work)
}

struct ThinOut<'a> {
    filter: &'a StepFilter,
    has_changed: bool,
}

impl Rewrite for ThinOut<'_> {
    fn step(&mut self, out: &mut Builder, step: &Arc<Step>, inputs: Vars) -> Vars {
        if !self.filter.keeps(step.label.name()) {
            self.has_changed = true;
            context::note_fused_step(&step.label);
            return out.inline(&step.graph, &inputs, self);
        }
        let one_level_down =
            StepFilter { depth: self.filter.depth.map(|depth| depth - 1), ..self.filter.clone() };
        let thinned = one_level_down.thin_out(step);
        self.has_changed |= thinned.is_some();
        let kept = thinned.unwrap_or_else(|| Arc::clone(step));
        out.push(Kind::Step(kept), inputs, step.graph.types_of(&step.graph.outputs))
    }
}
