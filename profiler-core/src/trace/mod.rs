//! Records array operations into graphs. Each thread has a stack of frames, one for each graph that
//! it is building.

mod frame;
mod tracer;

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use frame::{Frame, Item};
pub(crate) use frame::{Origin, Subject, Traced};
pub(crate) use tracer::Tracer;

use crate::array::ArrayType;
use crate::call::site::Label;
use crate::error::Place;
use crate::graph::{Kind, Written};
use crate::tree::Leaves;
use crate::{Array, Mode, nesting};

thread_local! {
    /// Without a destructor, so that arrays work while the thread's other locals are destroyed.
    static FRAMES: std::mem::ManuallyDrop<RefCell<Vec<Frame>>> =
        const { std::mem::ManuallyDrop::new(RefCell::new(Vec::new())) };
}

#[inline]
pub(crate) fn is_active() -> bool {
    FRAMES.with(|frames| !frames.borrow().is_empty())
}

fn with_frames<R>(work: impl FnOnce(&mut Vec<Frame>) -> R) -> R {
    FRAMES.with(|frames| work(&mut frames.borrow_mut()))
}

fn with_top<R>(work: impl FnOnce(&mut Frame) -> R) -> R {
    with_frames(|frames| work(frames.last_mut().expect("a frame is open")))
}

/// The innermost graph being built. Dropping it, as a panic does, discards the graph.
pub(crate) struct OpenGraph {
    subject: Arc<Subject>,
}

impl OpenGraph {
    fn open(subject: Subject) -> OpenGraph {
        check_depth(with_frames(|frames| frames.len()), &subject);
        let subject = Arc::new(subject);
        with_frames(|frames| frames.push(Frame::new(Arc::clone(&subject))));
        crate::mode::update_mask();
        OpenGraph { subject }
    }

    /// Opens the graph of a function. `mode` is what `mode()` may answer in it.
    pub(crate) fn function(label: Label, mode: Option<Mode>) -> OpenGraph {
        let place = label.site.place();
        OpenGraph::open(Subject::new(Some(label), None, place, mode))
    }

    /// Opens the graph of a closure of `construct`, or of an operation outside any function.
    #[track_caller]
    pub(crate) fn part(construct: &'static str) -> OpenGraph {
        let function =
            with_frames(|frames| frames.last().and_then(|top| top.subject.function.clone()));
        OpenGraph::open(Subject::new(function, Some(construct), Place::caller(), None))
    }

    pub(crate) fn input(&self, ty: ArrayType) -> Array {
        with_top(|frame| frame.input(ty))
    }

    pub(crate) fn inputs_like(&self, arrays: &[Array]) -> Leaves {
        arrays.iter().map(|array| self.input(array.ty().clone())).collect()
    }

    /// Whether the body called `mode()`, which makes the graph hold for that mode alone.
    pub(crate) fn asked_mode(&self) -> bool {
        self.subject.was_asked_mode()
    }

    #[track_caller]
    pub(crate) fn finish(self, outputs: &[Array]) -> Traced {
        check_usable(outputs, &format_args!("the result of {}", self.subject));
        let frame = with_top(|frame| std::mem::replace(frame, Frame::new(self.subject.clone())));
        let traced = frame.finish(outputs);
        check_depth(traced.graph.depth, &self.subject);
        traced
    }
}

fn check_depth(depth: usize, subject: &Subject) {
    assert!(
        depth <= nesting::DEEPEST,
        "steps, loops and branches nest over {} deep at {subject}. Write the recursion as a loop, or \
         leave `#[profile]` off the function that calls itself",
        nesting::DEEPEST,
    );
}

impl Drop for OpenGraph {
    fn drop(&mut self) {
        // The frame may own the user's values, so it is dropped after the borrow.
        let frame = with_frames(|frames| {
            let frame = frames.pop();
            if frames.is_empty() {
                *frames = Vec::new();
            }
            frame
        });
        crate::mode::update_mask();
        drop(frame);
    }
}

/// Panics if one of `arrays` belongs to a trace that is not open on this thread.
#[track_caller]
pub(crate) fn check_usable<'a>(
    arrays: impl IntoIterator<Item = &'a Array>,
    user: &dyn std::fmt::Display,
) {
    for array in arrays {
        if let Some(tracer) = Tracer::of(array).filter(|tracer| !tracer.is_open()) {
            tracer.refuse_leak(user, array.ty());
        }
    }
}

/// Adds a node to the innermost graph. Its inputs have passed [`check_usable`].
pub(crate) fn emit<'a>(
    kind: Kind,
    inputs: impl IntoIterator<Item = &'a Array>,
    outputs: impl IntoIterator<Item = ArrayType>,
) -> Leaves {
    let (inputs, outputs) = (inputs.into_iter(), outputs.into_iter());
    with_top(|frame| frame.emit(kind, inputs, outputs))
}

/// Runs `work`, and says of the values that it makes that they come from `place`, unless an
/// enclosing call has named a place already.
pub(crate) fn at_place<R>(place: Place, work: impl FnOnce() -> R) -> R {
    as_written(WRITTEN.get().or(Some(Written { place, operation: None })), work)
}

/// As [`at_place`], for the nodes of the public operation `name`.
pub(crate) fn in_operation<R>(name: &'static str, place: Place, work: impl FnOnce() -> R) -> R {
    as_written(WRITTEN.get().or(Some(Written { place, operation: Some(name) })), work)
}

/// As [`at_place`], whatever an enclosing call has named.
pub(crate) fn as_written<R>(written: Option<Written>, work: impl FnOnce() -> R) -> R {
    struct Restore(Option<Written>);
    impl Drop for Restore {
        fn drop(&mut self) {
            WRITTEN.set(self.0);
        }
    }
    let _outer = Restore(WRITTEN.replace(written));
    work()
}

thread_local! {
    static WRITTEN: Cell<Option<Written>> = const { Cell::new(None) };
}

/// The nodes emitted while this lives become one step.
pub(crate) struct OpenStep(());

impl OpenStep {
    /// Unless `even_if_empty`, code that makes no node leaves no step.
    pub(crate) fn open(label: Label, even_if_empty: bool) -> OpenStep {
        with_top(|frame| frame.items.push(Item::Open { label, even_if_empty }));
        OpenStep(())
    }
}

impl Drop for OpenStep {
    fn drop(&mut self) {
        with_top(|frame| frame.items.push(Item::Close));
    }
}

/// Marks one signature of a function as being traced on this thread.
pub(crate) struct InProgress(());

thread_local! {
    static IN_PROGRESS: RefCell<Vec<usize>> = const { RefCell::new(Vec::new()) };
}

impl InProgress {
    /// Panics if it already is: the trace would never end.
    pub(crate) fn begin(signature: usize, label: &Label) -> InProgress {
        let is_new = IN_PROGRESS.try_with(|open| {
            let mut open = open.borrow_mut();
            (!open.contains(&signature)).then(|| open.push(signature)).is_some()
        });
        assert!(
            is_new.unwrap_or(true),
            "`{}` ({}) calls itself with the same signature while it is traced, which would never \
             end, even under a `cond`. Use `while_loop`, or recurse on a static value",
            label.name(),
            label.site.place(),
        );
        InProgress(())
    }
}

impl Drop for InProgress {
    fn drop(&mut self) {
        let _ = IN_PROGRESS.try_with(|open| open.borrow_mut().pop());
    }
}

/// ` in `f``, naming the function that is being traced, or nothing.
pub(crate) fn in_function() -> String {
    let function = with_frames(|frames| frames.last()?.subject.function.clone());
    function.map(|label| format!(" in `{}`", label.name())).unwrap_or_default()
}

/// What `mode()` answers if a trace is open.
#[track_caller]
pub(crate) fn mode_in_trace(asker: &str) -> Option<Mode> {
    let subject = with_frames(|frames| {
        let function = frames.iter().rfind(|frame| frame.subject.construct.is_none());
        function.or(frames.last()).map(|frame| Arc::clone(&frame.subject))
    })?;
    let mode = subject.ask_mode();
    assert!(
        mode.is_some(),
        "`{asker}` at {} was called while {subject} was being traced. One trace serves every \
         mode, so it cannot depend on the mode. Call it outside, or mark the outermost function \
         `#[profile(driver)]`",
        Place::caller(),
    );
    mode
}
