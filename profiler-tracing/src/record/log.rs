//! One thread's calls: those that have ended, and the stack of those that are running.
//!
//! Each moment is self time of the innermost call, or of none. A row's total is summed from self
//! times, so it cannot be less than those of the rows below, whenever a report is taken.

use std::sync::Arc;

use spin::Yield;
use spin::mutex::{SpinMutex, SpinMutexGuard};
use tracing_core::span::Id;

use super::calls::{Calls, EndedCall, Event, Place, Thread, TimelineRoom};
use super::fields::Fields;
use super::figures::Figures;
use super::open::{OpenCall, Role};
use super::roaming::Visit;
use super::running::{CallNumber, CallTimes, RunningCall};
use super::tree::{Path, RowId};
use crate::EventKind;

/// Only a report competes with the thread for this, briefly. It unlocks with a plain store, where a
/// mutex needs a second atomic exchange.
pub(super) type SharedLog = SpinMutex<Log, Yield>;
pub(super) type LogGuard<'a> = SpinMutexGuard<'a, Log, Yield>;

pub(super) struct Log {
    pub(super) calls: Calls,
    /// Outermost first.
    pub(super) open: Vec<OpenCall>,
    /// What the thread's own row numbers stand for, if they have changed since it last looked.
    pub(super) former_paths: Option<Vec<Arc<Path>>>,
    /// The latest `jab.step` event and those above it: the row, and where its next step is drawn.
    probed_path: Vec<(RowId, u64)>,
    charged_until_ns: u64,
    /// All the time so far that the program has said was not run time.
    told_ns: u64,
    pub(super) is_paused: bool,
    thread: Arc<Thread>,
}

/// What is left to do after a span was exited.
pub(super) enum Exited {
    Visit(Visit),
    Call { snapshot_of: Option<Arc<Path>> },
}

impl Log {
    pub(super) fn of_this_thread(is_paused: bool) -> Log {
        let (calls, open, former_paths, probed_path) = Default::default();
        Log {
            calls,
            open,
            former_paths,
            probed_path,
            charged_until_ns: 0,
            told_ns: 0,
            is_paused,
            thread: Thread::current(),
        }
    }

    #[inline]
    pub(super) fn current(&self) -> Option<RowId> {
        self.open.last().map(|call| call.row)
    }

    pub(super) fn innermost_name(&self) -> Option<String> {
        Some(self.calls.tree.path(self.current()?).key.name.clone())
    }

    pub(super) fn position(&self, id: &Id) -> Option<usize> {
        self.open.iter().rposition(|call| call.id == *id)
    }

    /// Gives the time since the last charge to the innermost call. The moment that it returns never
    /// goes back, although another thread may have read its clock later and come here first.
    #[inline(always)]
    fn charge(&mut self, now_ns: u64) -> u64 {
        let now_ns = now_ns.max(self.charged_until_ns);
        if let Some(call) = self.open.last_mut().filter(|call| call.is_counted && !self.is_paused) {
            call.self_ns += now_ns - self.charged_until_ns;
        }
        self.charged_until_ns = now_ns;
        now_ns
    }

    #[inline(always)]
    pub(super) fn push(&mut self, new: NewCall, timeline: &TimelineRoom, now: impl Fn() -> u64) {
        let NewCall { id, row, role, overhead_ns, is_counted } = new;
        let timeline_place =
            if is_counted && !self.is_paused { timeline.take_place() } else { Place::NoTimeline };
        if let Some(parent) = self.open.last_mut() {
            parent.end_build();
        }
        let start_ns = self.charge(now());
        self.open.push(OpenCall {
            id,
            row,
            role,
            is_counted,
            is_plain: is_counted
                && !self.is_paused
                && role == Role::Call
                && overhead_ns.is_none()
                && matches!(timeline_place, Place::NoTimeline),
            self_ns: 0,
            other_ns: 0,
            start_ns,
            timeline_place,
            told_ns_at_start: self.told_ns,
            overhead_ns,
            rare: None,
        });
    }

    /// False if the span is not entered here.
    pub(super) fn reenter(&mut self, id: &Id) -> bool {
        self.position(id).map(|position| self.open[position].rare_mut().reentries += 1).is_some()
    }

    /// False if the call has been entered only once.
    pub(super) fn leave_reentry(&mut self, position: usize) -> bool {
        let rare = self.open[position].rare.as_mut();
        rare.filter(|rare| rare.reentries > 0).map(|rare| rare.reentries -= 1).is_some()
    }

    /// Ends the innermost call and gives its row, if that is `id` and needs only to be counted.
    #[inline(always)]
    pub(super) fn exit_plain(&mut self, id: &Id, now_ns: u64) -> Option<RowId> {
        let call = self.open.last().filter(|call| call.id == *id && call.is_plain)?;
        let now_ns = now_ns.max(self.charged_until_ns);
        let (row, self_ns) = (call.row, call.self_ns + (now_ns - self.charged_until_ns));
        let total_ns = self_ns + call.other_ns;
        self.charged_until_ns = now_ns;
        self.open.truncate(self.open.len() - 1);
        if let Some(parent) = self.open.last_mut() {
            parent.other_ns += total_ns;
        }
        let figures = self.calls.tree.figures(row);
        figures.self_ns += self_ns;
        figures.add_call(total_ns, now_ns);
        Some(row)
    }

    /// Takes a call off the stack, and counts it with what its span `recorded`, unless it is a visit.
    pub(super) fn exit(
        &mut self,
        position: usize,
        (now_ns, recorded): (u64, Option<&Fields>),
        timeline: &TimelineRoom,
    ) -> Exited {
        let now_ns = self.charge(now_ns);
        let end_ns = self.part_from_younger(position, now_ns);
        let call = self.open.remove(position);
        if let Some(parent) = self.open[..position].last_mut() {
            parent.other_ns += call.untaken_ns();
        }
        self.move_up(position, end_ns, timeline);
        self.probed_path.clear();
        let rare = call.rare();
        let row = rare.former_row.filter(|_| call.is_barely_begun()).unwrap_or(call.row);
        if row == call.row {
            self.add_slice(call.timeline_place, row, call.start_ns, end_ns);
        }
        self.calls.add_self_time(rare.number, row, call.self_ns);
        let path = || Arc::clone(self.calls.tree.path(row));
        if call.role.is_visit() {
            return Exited::Visit(Visit::of(&call, path(), now_ns, self.is_paused));
        }
        let snapshot_of = (call.role == Role::CallWithSnapshots && call.is_counted).then(path);
        let ended = EndedCall {
            row,
            number: rare.number,
            times: CallTimes { total_ns: call.total_ns(), wait_ns: None },
            end_ns: now_ns,
            is_whole: !rare.was_paused,
            overhead_ns: call.overhead_ns,
        };
        if call.is_counted {
            self.calls.add_call(ended, recorded);
        }
        Exited::Call { snapshot_of }
    }

    /// Gives the call at `position` its part of the calls that outlive it. Those that have barely
    /// begun are none of it, so it ends where they began, which is the moment returned.
    fn part_from_younger(&mut self, position: usize, now_ns: u64) -> u64 {
        let (movable, mut end_ns) = (self.movable_from(position + 1), now_ns);
        let mut inside = self.open.len() - 1;
        while movable.contains(&inside) && self.open[inside].is_barely_begun() {
            (end_ns, inside) = (self.open[inside].start_ns, inside - 1);
        }
        for younger in (position + 1..=inside).rev() {
            let call = &mut self.open[younger];
            let (part_ns, row) = (call.untaken_ns(), call.row);
            let (place, start_ns) = (call.timeline_place, call.start_ns);
            let rare = call.rare_mut();
            rare.taken_ns += part_ns;
            rare.first_start_ns.get_or_insert(start_ns);
            if movable.contains(&younger) {
                let number = rare.number;
                rare.former_row = Some(row);
                self.calls.add_self_time(number, row, call.self_ns);
                call.other_ns += std::mem::take(&mut call.self_ns);
            }
            call.start_ns = end_ns;
            self.open[younger - 1].other_ns += part_ns;
            self.add_slice(place, row, start_ns, end_ns);
        }
        end_ns
    }

    /// The calls from `position` on whose rows follow the stack.
    fn movable_from(&self, position: usize) -> std::ops::Range<usize> {
        let younger = self.open[position..].iter();
        position..position + younger.take_while(|call| call.role != Role::ForeignVisit).count()
    }

    /// Gives the calls from `position` on, whose caller has ended, rows under the call before them.
    fn move_up(&mut self, position: usize, end_ns: u64, timeline: &TimelineRoom) {
        for younger in self.movable_from(position) {
            let parent = self.open[..younger].last().map(|parent| parent.row);
            let (call, tree) = (&mut self.open[younger], &mut self.calls.tree);
            call.row = tree.row(parent, &Arc::clone(tree.path(call.row)).key);
        }
        let was_cut = |call: &&mut OpenCall| call.start_ns == end_ns && call.rare().taken_ns > 0;
        for call in self.open[position..].iter_mut().filter(was_cut) {
            call.timeline_place = timeline.take_place();
        }
    }

    fn add_slice(&mut self, place: Place, row: RowId, start_ns: u64, end_ns: u64) {
        self.add_event(place, EventKind::Call, Some(row), [start_ns, end_ns - start_ns, 1]);
    }

    /// `figures` are the start, the duration and the number of calls.
    fn add_event(&mut self, place: Place, kind: EventKind, row: Option<RowId>, figures: [u64; 3]) {
        self.calls.events_left_out += u64::from(matches!(place, Place::LeftOut));
        self.calls.events.extend(Event::at(place, kind, row, &self.thread, figures));
    }

    /// Takes the values that an open span recorded.
    pub(super) fn record(&mut self, position: usize, recorded: &Fields, now_ns: u64) {
        self.charge(now_ns);
        let call = &mut self.open[position];
        // This is all of the span's pauses, of which events may have told some.
        let paused_ns = recorded.numbers.paused_ns.unwrap_or(0);
        let untold_ns = (call.told_ns_at_start + paused_ns).saturating_sub(self.told_ns);
        self.told_ns += untold_ns;
        call.end_build();
        call.discount(untold_ns);
        if call.is_counted && recorded.numbers.probes.is_some() {
            self.calls.tree.figures(call.row).details().add_recorded(recorded, 1, now_ns);
        }
    }

    /// From now until [`discount`](Log::discount), a report does not take the time for run time.
    pub(super) fn begin_build(&mut self, now_ns: u64) {
        self.charge(now_ns);
        if let Some(call) = self.open.last_mut() {
            let self_ns = call.self_ns;
            call.rare_mut().self_ns_before_build.get_or_insert(self_ns);
        }
    }

    /// Takes time that has just passed out of the run times.
    pub(super) fn discount(&mut self, pause: Pause, now_ns: u64) {
        self.charge(now_ns);
        self.told_ns += if pause.is_told { pause.nanoseconds } else { 0 };
        if let Some(call) = self.open.last_mut() {
            call.discount(pause.nanoseconds);
            if !pause.is_in_build {
                call.end_build();
            }
        }
    }

    pub(super) fn add_build(&mut self, build: &Fields, timeline: &TimelineRoom) {
        let [trace_ns, compile_ns] =
            [build.numbers.trace_ns, build.numbers.compile_ns].map(|ns| ns.unwrap_or(0));
        // A single operation belongs to the span around it.
        let current = self.current();
        let row = match build.operation.is_empty() {
            true => Some(self.calls.tree.row(current, &build.key)),
            false => current,
        };
        if let Some(row) = row {
            self.calls.tree.figures(row).details().add_build(trace_ns, compile_ns);
        }
        let build_ns = trace_ns + compile_ns;
        let figures = [self.charged_until_ns.saturating_sub(build_ns), build_ns, 1];
        self.add_event(timeline.take_place(), EventKind::Build, row, figures);
    }

    /// The events of one execution come depth first.
    pub(super) fn add_probed_step(&mut self, step: &Fields, now_ns: u64, timeline: &TimelineRoom) {
        self.charge(now_ns);
        let Some(outermost) = self.open.last_mut().filter(|call| call.is_counted) else { return };
        self.probed_path.truncate(step.numbers.depth.unwrap_or(1).saturating_sub(1) as usize);
        let figures = Figures::of_probed_step(step, now_ns);
        let (parent, start_ns) = match self.probed_path.last_mut() {
            Some((parent, next_ns)) => {
                (*parent, std::mem::replace(next_ns, *next_ns + figures.calls_ns))
            }
            None => {
                let start_ns = outermost.start_ns + outermost.other_ns;
                outermost.discount(figures.calls_ns);
                outermost.other_ns += figures.calls_ns;
                outermost.is_plain = false;
                (outermost.row, start_ns)
            }
        };
        let row = self.calls.tree.row(Some(parent), &step.key);
        self.calls.tree.figures(row).merge(&figures);
        self.probed_path.push((row, start_ns));
        let figures = [start_ns, figures.calls_ns, figures.calls];
        self.add_event(timeline.take_place(), EventKind::Probed, Some(row), figures);
    }

    pub(super) fn set_paused(&mut self, is_paused: bool, now_ns: u64) {
        self.charge(now_ns);
        self.is_paused = is_paused;
        if is_paused {
            self.open.iter_mut().for_each(|call| call.rare_mut().was_paused = true);
        }
    }

    /// Has the thread look its row numbers up again.
    pub(super) fn outdate_rows(&mut self) {
        self.former_paths.get_or_insert_with(|| self.calls.tree.paths());
    }

    /// Gives up what has been recorded, and keeps rows for the calls that are running.
    pub(super) fn take(&mut self) -> Calls {
        self.outdate_rows();
        let calls = std::mem::take(&mut self.calls);
        let mut renumber = |row: &mut RowId| *row = self.calls.tree.row_at(calls.tree.path(*row));
        for call in &mut self.open {
            renumber(&mut call.row);
            call.rare.iter_mut().flat_map(|rare| &mut rare.former_row).for_each(&mut renumber);
        }
        self.probed_path.iter_mut().for_each(|(row, _)| renumber(row));
        calls
    }

    /// Gives the running calls the numbers by which a profile that begins now knows them.
    pub(super) fn number_calls(&mut self) {
        for call in self.open.iter_mut().filter(|call| call.is_counted) {
            call.rare_mut().number.get_or_insert_with(CallNumber::new);
        }
    }

    /// Lists the counted calls as if they ended now, and the visits among them by their spans.
    pub(super) fn list_running(
        &mut self,
        now_ns: u64,
        running: &mut Vec<RunningCall>,
        visits: &mut Vec<(Id, Visit)>,
    ) {
        let now_ns = self.charge(now_ns);
        let (first, mut younger_ns) = (running.len(), 0);
        for call in self.open.iter().rev() {
            let rare = call.rare();
            let self_ns = rare.self_ns_before_build.unwrap_or(u64::MAX).min(call.self_ns);
            let total_ns = self_ns + call.other_ns + younger_ns;
            younger_ns = total_ns - rare.taken_ns;
            if !call.is_counted {
                continue;
            }
            let path = Arc::clone(self.calls.tree.path(call.row));
            if call.role.is_visit() {
                let visit = Visit::of(call, Arc::clone(&path), now_ns, self.is_paused);
                visits.push((call.id.clone(), Visit { total_ns, ..visit }));
            }
            let figures = [call.start_ns, now_ns - call.start_ns, 1];
            running.push(RunningCall {
                path,
                number: rare.number,
                self_ns: Some(self_ns),
                times: (!call.role.is_visit()).then_some(CallTimes { total_ns, wait_ns: None }),
                event: Event::at(call.timeline_place, EventKind::Call, None, &self.thread, figures),
            });
        }
        running[first..].reverse();
    }
}

/// A span that is being entered.
pub(super) struct NewCall {
    pub(super) id: Id,
    pub(super) row: RowId,
    pub(super) role: Role,
    pub(super) overhead_ns: Option<u64>,
    pub(super) is_counted: bool,
}

/// Time that is not run time.
pub(super) struct Pause {
    pub(super) nanoseconds: u64,
    /// The program has told of it, and so will have it in its spans' `paused_ns`.
    pub(super) is_told: bool,
    /// It was a part of a build that goes on.
    pub(super) is_in_build: bool,
}
