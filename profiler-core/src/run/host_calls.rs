use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::thread::ThreadId;
use std::time::Duration;

use jab_profiler_pjrt::{Buffer, ElementType, HostCall, HostHandler, HostSession};

use crate::array::ArrayType;
use crate::context::Context;
use crate::graph::Callback;
use crate::lower::HostSite;
use crate::probe::Clock;
use crate::runtime::stream::Stream;
use crate::runtime::{CallingHost, Lane, Target};
use crate::tree::Leaves;
use crate::{Array, Error, Result, report};

/// Serves the callbacks and the probes of one execution.
pub(super) struct Session {
    host: HostSession<Handler>,
    _in_flight: CallingHost,
}

struct Handler {
    sites: Arc<[HostSite]>,
    clock: Option<Clock>,
    caller: ThreadId,
    context: Context,
    panic: Option<Box<dyn Any + Send>>,
    /// What the callbacks spent compiling on XLA's threads, where the caller's spans are not open.
    paused: Duration,
}

impl Session {
    pub(super) fn open(sites: &Arc<[HostSite]>, clock: Option<Clock>) -> Session {
        let (sites, caller) = (Arc::clone(sites), std::thread::current().id());
        let host = HostSession::new(Handler {
            sites,
            clock,
            caller,
            context: Context::current(),
            panic: None,
            paused: Duration::ZERO,
        });
        Session { host, _in_flight: CallingHost::begin() }
    }

    pub(super) fn token(&self, target: Target, stream: Stream) -> Result<Buffer> {
        let bytes = self.host.token().to_ne_bytes();
        let token = target.client.upload(&bytes, ElementType::U64, &[], target.pjrt_device(stream));
        token.map_err(Error::from_pjrt)
    }

    /// Called once the execution has ended. Gives the clock back, then goes on with a callback's panic.
    pub(super) fn close(self, clock: &mut Option<Clock>) {
        let handler = self.host.close();
        *clock = handler.clock;
        if !handler.paused.is_zero() {
            report::report_pause(handler.paused);
        }
        if let Some(payload) = handler.panic {
            resume_unwind(payload);
        }
    }
}

impl HostHandler for Handler {
    fn call(&mut self, call: &HostCall<'_>) -> bool {
        match &self.sites[call.site()] {
            HostSite::Probe(site) => self.clock.as_mut().map(|clock| clock.probe(*site)).is_some(),
            HostSite::Callback { callback, operands } => {
                let callback = Arc::clone(callback);
                copy_operands(call, operands)
                    .is_some_and(|values| self.run_callback(&callback, values))
            }
        }
    }
}

fn copy_operands(call: &HostCall<'_>, types: &[ArrayType]) -> Option<Leaves> {
    let copy =
        |(index, ty): (usize, &ArrayType)| Some(Array::for_callback(ty, call.operand(index)?));
    types.iter().enumerate().map(copy).collect()
}

impl Handler {
    fn run_callback(&mut self, callback: &Callback, values: Leaves) -> bool {
        let _as_the_caller = self.context.clone().enter();
        let paused_before = report::paused_on_this_thread();
        let outcome =
            Lane::inside_execution(|| catch_unwind(AssertUnwindSafe(|| callback(values))));
        let paused = report::paused_on_this_thread() - paused_before;
        if !paused.is_zero() && std::thread::current().id() != self.caller {
            self.paused += paused;
        }
        self.panic = outcome.err();
        if let Some(clock) = &mut self.clock {
            clock.pause(paused);
            if self.panic.is_some() {
                clock.abort();
            }
        }
        self.panic.is_none()
    }
}
