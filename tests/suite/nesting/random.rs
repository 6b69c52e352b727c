//! Seeded programs of calls, scopes, tasks, threads, builds, panics, resets, pauses and reports.
//! Their threads take turns on a manual clock, so each report must equal the model's.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::Pin;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};
use std::task::{Context, Waker};
use std::thread::JoinHandle;

use jab_profiler::prelude::*;
use jab_profiler::{Profile, Scope, record_build};
use proptest::collection::vec;

use super::model::{Figures, Kind, Model, Rows, TASKS, THREADS};
use super::on_manual_clock;
use crate::support::check;

/// Longer than the overlap of two scopes that still follow each other.
const TICK_NS: u64 = 2_000_000;
const NAMES: [&str; 2] = ["a", "b"];
const GUARD_NAMES: [&str; 2] = ["g", "h"];

#[derive(Clone, Copy, Debug)]
enum Command {
    Call,
    Scope(&'static str),
    Build,
    OpenGuard(&'static str),
    ReassignGuard(&'static str),
    DropGuard { from_youngest: usize },
    Poll(usize),
    Cancel(usize),
    AsyncCall,
    AsyncScope,
    Wait,
    Return,
    Panic,
}

type Task = Pin<Box<dyn Future<Output = ()> + Send>>;

struct World {
    profiler: Profiler,
    tasks: Mutex<[Option<Task>; TASKS]>,
}

thread_local! {
    /// Where the thread says that it is ready, and where it gets its next command.
    static LINE: RefCell<Option<(Sender<()>, Receiver<Command>)>> = const { RefCell::new(None) };
}

fn next_command() -> Command {
    LINE.with_borrow(|line| {
        let (ready, commands) = line.as_ref().unwrap();
        ready.send(()).ok().and_then(|()| commands.recv().ok()).unwrap_or(Command::Return)
    })
}

/// They end youngest first, as local variables do.
#[derive(Default)]
struct Guards(Vec<Scope>);

impl Drop for Guards {
    fn drop(&mut self) {
        while self.0.pop().is_some() {}
    }
}

/// Obeys commands until there is one that it cannot.
fn obey(world: &Arc<World>, Guards(guards): &mut Guards) -> Command {
    let open = |name| world.profiler.scope(name);
    loop {
        match next_command() {
            Command::Call => call(world),
            Command::Scope(name) => profile_scope!(name, { block(world) }),
            Command::Build => record_build("kernel", "", || block(world)),
            Command::OpenGuard(name) => guards.push(open(name)),
            Command::ReassignGuard(name) => *guards.last_mut().unwrap() = open(name),
            Command::DropGuard { from_youngest } => {
                drop(guards.remove(guards.len() - 1 - from_youngest));
            }
            Command::Poll(index) => {
                let known = world.tasks.lock().unwrap()[index].take();
                let mut future = known.unwrap_or_else(|| Box::pin(task(Arc::clone(world))));
                let poll = || future.as_mut().poll(&mut Context::from_waker(Waker::noop()));
                if catch_unwind(AssertUnwindSafe(poll)).is_ok_and(|polled| polled.is_pending()) {
                    world.tasks.lock().unwrap()[index] = Some(future);
                }
            }
            Command::Cancel(index) => world.tasks.lock().unwrap()[index] = None,
            Command::Panic => resume_unwind(Box::new(())),
            other => return other,
        }
    }
}

fn block(world: &Arc<World>) {
    obey(world, &mut Guards::default());
}

#[profile(host)]
fn call(world: &Arc<World>) {
    block(world);
}

#[profile]
async fn task(world: Arc<World>) {
    async_block(world).await;
}

fn async_block(world: Arc<World>) -> Task {
    Box::pin(async move {
        let mut guards = Guards::default();
        loop {
            match obey(&world, &mut guards) {
                Command::AsyncCall => task(Arc::clone(&world)).await,
                Command::AsyncScope => profile_scope!("io", async_block(Arc::clone(&world)).await),
                Command::Wait => tokio::task::yield_now().await,
                _ => return,
            }
        }
    })
}

struct Worker {
    commands: Sender<Command>,
    ready: Receiver<()>,
    thread: JoinHandle<()>,
}

impl Worker {
    fn start(world: &Arc<World>) -> Worker {
        let ((commands, listening), (saying, ready), world) = (channel(), channel(), world.clone());
        let thread = std::thread::spawn(inherit_mode(move || {
            LINE.set(Some((saying, listening)));
            block(&world);
        }));
        ready.recv().unwrap();
        Worker { commands, ready, thread }
    }

    /// A thread that ends by it is replaced.
    fn order(&mut self, command: Command, world: &Arc<World>) {
        self.commands.send(command).unwrap();
        if self.ready.recv().is_err() {
            let _panic = std::mem::replace(self, Worker::start(world)).thread.join();
        }
    }
}

/// Has the model do what `choice` stands for on `thread`, if that is possible there.
fn command(model: &mut Model, thread: usize, choice: usize, detail: usize) -> Option<Command> {
    let kinds = model.kinds(thread);
    let level = kinds.iter().rposition(|&kind| kind != Kind::Guard);
    let guards = kinds.len() - level.map_or(0, |level| level + 1);
    let poll = kinds.iter().rposition(|kind| matches!(kind, Kind::Poll(_)));
    let is_in = |kind| level.is_some_and(|level| kinds[level] == kind);
    let (name, guard, task) = (NAMES[detail % 2], GUARD_NAMES[detail % 2], detail % TASKS);
    let is_free = !model.is_polled(task);
    let mut begin = |kind, name, command| {
        model.begin(thread, kind, name);
        Some(command)
    };
    match choice {
        0..=4 => {
            let is_outermost_of_task = level.is_some() && level == poll.map(|poll| poll + 1);
            model.unwind_to(thread, if is_outermost_of_task { poll } else { level }.unwrap_or(0));
            Some(Command::Return)
        }
        5 if detail < 3 => {
            model.unwind_to(thread, poll.unwrap_or(0));
            Some(Command::Panic)
        }
        _ if is_in(Kind::Build) => None,
        6 => begin(Kind::Block, Some("call"), Command::Call),
        7 => begin(Kind::Block, Some(name), Command::Scope(name)),
        8 if detail < 3 => begin(Kind::Build, None, Command::Build),
        9 | 10 => begin(Kind::Guard, Some(guard), Command::OpenGuard(guard)),
        11 | 12 if guards > 0 => {
            model.end(thread, kinds.len() - 1);
            model.begin(thread, Kind::Guard, Some(guard));
            Some(Command::ReassignGuard(guard))
        }
        13 | 14 if guards > 0 => {
            let from_youngest = if is_in(Kind::AsyncBlock) { 0 } else { detail % guards };
            model.end(thread, kinds.len() - 1 - from_youngest);
            Some(Command::DropGuard { from_youngest })
        }
        15..=17 if is_free => {
            if !model.resume(thread, task) {
                model.begin(thread, Kind::AsyncBlock, Some("task"));
            }
            Some(Command::Poll(task))
        }
        18 if is_free => {
            model.resume(thread, task);
            model.unwind_to(thread, kinds.len());
            Some(Command::Cancel(task))
        }
        _ if !is_in(Kind::AsyncBlock) => None,
        19 => begin(Kind::AsyncBlock, Some("task"), Command::AsyncCall),
        20 | 21 => begin(Kind::AsyncBlock, Some("io"), Command::AsyncScope),
        22..=25 => {
            model.suspend(thread, poll?);
            Some(Command::Wait)
        }
        _ => None,
    }
}

/// Checks what holds in any report, and gives its rows as the model has them.
fn checked_rows(profile: &Profile) -> Rows {
    let rows = &profile.rows;
    // What a row without times has below it counts for its caller.
    let (mut below_ns, mut outermost_ns) = (vec![0; rows.len()], 0);
    for (index, row) in rows.iter().enumerate().rev() {
        let total_ns = below_ns[index] + row.self_ns.unwrap_or(0);
        assert!(row.total_ns.is_none_or(|own_ns| own_ns == total_ns), "{profile}");
        *row.parent.map_or(&mut outermost_ns, |parent| &mut below_ns[parent]) += total_ns;
    }
    assert_eq!(rows.iter().filter_map(|row| row.self_ns).sum::<u64>(), outermost_ns);

    let mut open_until: Vec<(usize, u64)> = Vec::new();
    for event in &profile.timeline.as_ref().unwrap().events {
        let end_ns = event.start_ns + event.duration_ns;
        open_until
            .retain(|&(thread, until_ns)| thread == event.thread && until_ns > event.start_ns);
        assert!(open_until.iter().all(|&(_, until_ns)| end_ns <= until_ns), "{event:?} straddles");
        open_until.push((event.thread, end_ns));
    }

    let figures = |row: &jab_profiler::Row| {
        let (calls, self_ns, calls_ns) = (row.calls?, row.self_ns?, row.calls_ns.or(row.total_ns)?);
        let path = row.names().map(str::to_owned).collect();
        Some((path, Figures { calls, running: row.running, self_ns, calls_ns }))
    };
    rows.iter().filter_map(figures).collect()
}

#[test]
fn every_report_of_a_random_program_adds_up_and_has_each_call_and_each_moment_once() {
    // Each program draws from a few of the choices, so that rare sequences of those are frequent in it.
    let (few, steps) =
        (vec(0..40_usize, 10..30), vec((0..THREADS, 0..1000_usize, 0..6_usize), 0..400));
    check(200, (few, steps), |(few, steps)| {
        on_manual_clock(|profiler, pass| {
            profiler.keep_timeline(100_000);
            let mut model = Model::default();
            let (mut book, mut sessions) = (model.open_book(), Vec::new());
            // This one has the threads report to the profiler, and sees all of the program.
            sessions.push((model.open_book(), profiler.session()));
            let world = Arc::new(World { profiler: profiler.clone(), tasks: Mutex::default() });
            let mut workers = [(); THREADS].map(|()| Worker::start(&world));
            for (thread, pick, detail) in steps {
                let choice = few[pick % few.len()];
                match (choice, detail) {
                    (26..=33, _) => {
                        pass(TICK_NS << detail);
                        model.pass(TICK_NS << detail);
                    }
                    (34..=36, _) => assert_eq!(checked_rows(&profiler.report()), model.rows(book)),
                    (37, 0 | 1) => (book, ()) = (model.open_book(), profiler.reset()),
                    (38, 0) => (model.is_paused, ()) = (true, profiler.pause()),
                    (38, _) => (model.is_paused, ()) = (false, profiler.resume()),
                    (39, 0 | 1) => sessions.push((model.open_book(), profiler.session())),
                    (39, _) if sessions.len() > 1 => {
                        let (book, session) = sessions.remove(1 + detail % (sessions.len() - 1));
                        assert_eq!(checked_rows(&session.finish().profile), model.rows(book));
                    }
                    _ => {
                        if let Some(command) = command(&mut model, thread, choice, detail) {
                            workers[thread].order(command, &world);
                        }
                    }
                }
            }
            for (book, session) in sessions {
                assert_eq!(checked_rows(&session.finish().profile), model.rows(book));
            }
            workers.map(|worker| worker.thread).into_iter().for_each(|it| it.join().unwrap());
            drop(std::mem::take(&mut *world.tasks.lock().unwrap()));
            assert!(profiler.report().rows.iter().all(|row| row.running == 0));
        });
    });
}
