//! What a profile should say, found by the plainest means: each tick goes to every call that it is in.

use std::collections::BTreeMap;

pub(super) const THREADS: usize = 3;
pub(super) const TASKS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// A function or a block, which ends with the guards that it holds.
    Block,
    /// The same in a task, where it may wait.
    AsyncBlock,
    Guard,
    /// The executor's poll of this task, which has no row.
    Poll(usize),
    Build,
}

type Path = Vec<&'static str>;

struct Frame {
    kind: Kind,
    /// `None` for what has no row.
    name: Option<&'static str>,
    is_counted: bool,
    /// Where it was when it last had time, or last waited.
    path: Option<Path>,
    /// By book.
    spent_ns: BTreeMap<usize, u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Figures {
    pub(super) calls: u64,
    pub(super) running: u64,
    pub(super) self_ns: u64,
    pub(super) calls_ns: u64,
}

pub(super) type Rows = BTreeMap<Vec<String>, Figures>;

#[derive(Default)]
pub(super) struct Model {
    stacks: [Vec<Frame>; THREADS],
    waiting: [Vec<Frame>; TASKS],
    /// The profile and the open sessions, each under a number that is never used again.
    books: BTreeMap<usize, BTreeMap<Path, Figures>>,
    books_opened: usize,
    pub(super) is_paused: bool,
}

fn path_of(frames: &[Frame]) -> Path {
    frames.iter().filter_map(|frame| frame.name).collect()
}

impl Model {
    pub(super) fn open_book(&mut self) -> usize {
        self.books_opened += 1;
        self.books.insert(self.books_opened, BTreeMap::new());
        self.books_opened
    }

    /// Outermost first.
    pub(super) fn kinds(&self, thread: usize) -> Vec<Kind> {
        self.stacks[thread].iter().map(|frame| frame.kind).collect()
    }

    pub(super) fn is_polled(&self, task: usize) -> bool {
        self.stacks.iter().flatten().any(|frame| frame.kind == Kind::Poll(task))
    }

    pub(super) fn pass(&mut self, nanoseconds: u64) {
        for stack in self.stacks.iter_mut().filter(|_| !self.is_paused) {
            if !stack.last().is_some_and(|innermost| innermost.is_counted) {
                continue;
            }
            for (&number, book) in &mut self.books {
                book.entry(path_of(stack)).or_default().self_ns += nanoseconds;
                for frame in stack.iter_mut() {
                    *frame.spent_ns.entry(number).or_default() += nanoseconds;
                }
            }
            (0..stack.len()).for_each(|at| stack[at].path = Some(path_of(&stack[..=at])));
        }
    }

    pub(super) fn begin(&mut self, thread: usize, kind: Kind, name: Option<&'static str>) {
        let (is_counted, spent_ns) = (name.is_some() && !self.is_paused, BTreeMap::new());
        self.stacks[thread].push(Frame { kind, name, is_counted, path: None, spent_ns });
    }

    pub(super) fn end(&mut self, thread: usize, position: usize) {
        let stack = &mut self.stacks[thread];
        let path = stack[position].path.clone().unwrap_or_else(|| path_of(&stack[..=position]));
        let frame = stack.remove(position);
        for (number, book) in self.books.iter_mut().filter(|_| frame.is_counted) {
            let row = book.entry(path.clone()).or_default();
            row.calls += 1;
            row.calls_ns += frame.spent_ns.get(number).unwrap_or(&0);
        }
    }

    /// Ends the frames from `position` on, innermost first.
    pub(super) fn unwind_to(&mut self, thread: usize, position: usize) {
        (position..self.stacks[thread].len()).rev().for_each(|at| self.end(thread, at));
    }

    /// False if the task has not begun.
    pub(super) fn resume(&mut self, thread: usize, task: usize) -> bool {
        self.begin(thread, Kind::Poll(task), None);
        let has_begun = !self.waiting[task].is_empty();
        let frames = self.waiting[task].drain(..).map(|frame| Frame { path: None, ..frame });
        self.stacks[thread].extend(frames);
        has_begun
    }

    /// `position` is that of the task's poll.
    pub(super) fn suspend(&mut self, thread: usize, position: usize) {
        let stack = &mut self.stacks[thread];
        let Kind::Poll(task) = stack[position].kind else { panic!("it is no poll") };
        (position..stack.len()).for_each(|at| stack[at].path = Some(path_of(&stack[..=at])));
        self.waiting[task] = stack.split_off(position + 1);
        stack.pop();
    }

    pub(super) fn rows(&self, book: usize) -> Rows {
        let mut rows = self.books[&book].clone();
        for stack in &self.stacks {
            for at in (0..stack.len()).filter(|&at| stack[at].is_counted) {
                rows.entry(path_of(&stack[..=at])).or_default().running += 1;
            }
        }
        for frame in self.waiting.iter().flatten().filter(|frame| frame.is_counted) {
            rows.entry(frame.path.clone().unwrap()).or_default().running += 1;
        }
        let owned = |path: Path| path.into_iter().map(str::to_owned).collect();
        rows.into_iter().map(|(path, figures)| (owned(path), figures)).collect()
    }
}
