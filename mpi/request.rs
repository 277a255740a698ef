//! Requests, and the calls that start, wait for, test, cancel and free them.

use crate::comm::Comm;
use crate::errhandler::Blamed;
use crate::facade::args::{Arg, Args, Value, length};
use crate::facade::entry;
use crate::facade::memory::{self, address_of};
use crate::handle::object;
use crate::info::Info;
use crate::operation::{Operation, Outcome};
use crate::p2p::{Partitioned, buffer};
use crate::prelude::*;
use crate::process::{clock, link, polling, site};
use crate::status::{Status, StatusAt};
use crate::wire::{Call, Until};

type Start = Box<dyn Fn(bool) -> Result<Rc<Operation>>>;

/// What a request is for, as far as that limits what may be done with it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Send,
    Recv,
    /// A collective or one-sided operation.
    Other,
}

pub(crate) enum Kind {
    Once,
    Persistent(Start),
    Partitioned(Partitioned),
    Generalized(Generalized),
    /// `MPI_Buffer_iflush` of this buffer.
    Flush(Option<Rc<buffer::Attached>>),
}

/// The callbacks of `MPI_Grequest_start`.
pub(crate) struct Generalized {
    query: usize,
    free: usize,
    cancel: usize,
    extra: usize,
    is_fortran: Cell<bool>,
    /// The program has freed the request, which goes once it is complete.
    is_freed: Cell<bool>,
}

pub(crate) struct Request {
    handle: OwnHandle,
    pub(crate) kind: Kind,
    role: Role,
    /// Whose error handler deals with its error.
    comm: Option<Rc<Comm>>,
    /// While it is active.
    pub(crate) operation: RefCell<Option<Rc<Operation>>>,
}
object!(Request, Request, "request", ERR_REQUEST);

impl Request {
    pub(crate) fn handle(
        kind: Kind,
        role: Role,
        comm: Option<&Rc<Comm>>,
        operation: Option<Rc<Operation>>,
    ) -> Handle<Self> {
        Handle::new(Self { handle: OwnHandle::default(), kind, role, comm: comm.cloned(), operation: operation.into() })
    }

    pub(crate) fn active(&self) -> Option<Rc<Operation>> {
        self.operation.borrow().clone()
    }

    fn blame(&self) {
        self.comm.as_deref().and_then(Handle::of).into_iter().for_each(|comm| entry::blame(Blamed::Comm(comm)));
    }
}

/// The last arguments of a call that has a blocking, a nonblocking and a persistent form. Its name tells which it is.
#[derive(Clone, Copy)]
pub(crate) enum Form {
    Blocking,
    Nonblocking(Out<Handle<Request>>),
    Persistent(Out<Handle<Request>>),
}

impl Form {
    /// A persistent collective has an info before its request.
    pub(crate) fn take_with(args: &mut Args, has_info: bool) -> Self {
        let name = entry::current().entry.name.trim_end_matches("_c");
        if name.ends_with("_init") {
            if has_info {
                Handle::<Info>::take(args);
            }
            Self::Persistent(Arg::take(args))
        } else if name.starts_with("MPI_I") {
            Self::Nonblocking(Arg::take(args))
        } else {
            Self::Blocking
        }
    }

    /// Starts an operation, or has each `MPI_Start` do that. `start` is told whether to block.
    pub(crate) fn issue(
        self,
        role: Role,
        comm: &Rc<Comm>,
        start: impl Fn(bool) -> Result<Rc<Operation>> + 'static,
    ) -> Result<Outcome> {
        match self {
            Self::Blocking => return Ok(start(true)?.outcome().unwrap_or_else(Outcome::empty)),
            Self::Nonblocking(request) => {
                request.check()?;
                request.set(Request::handle(Kind::Once, role, Some(comm), Some(start(false)?)))?;
            }
            Self::Persistent(request) => {
                request.set(Request::handle(Kind::Persistent(Box::new(start)), role, Some(comm), None))?
            }
        }
        Ok(Outcome::empty())
    }
}

impl Arg for Form {
    fn take(args: &mut Args) -> Self {
        Self::take_with(args, false)
    }
}

impl Generalized {
    fn call(&self, function: usize, argument: Option<usize>) -> Result<()> {
        let (mut args, mut error) = (Vec::from_iter([self.extra].into_iter().chain(argument)), 0_i32);
        args.push(address_of(&mut error));
        let returned = if function == 0 { 0 } else { memory::call(function, &args) };
        Error::of_callback(if self.is_fortran.get() { error as usize } else { returned })
    }

    fn query(&self) -> Result<Outcome> {
        let mut room = [0_u64; 4];
        let status = StatusAt::from_raw(address_of(&mut room));
        status.set(Status::empty())?;
        let result = self.call(self.query, Some(status.to_raw()));
        Ok(Outcome::new(status.get()?, result))
    }
}

/// An active request among those that a call names.
struct Named {
    position: usize,
    request: Rc<Request>,
    operation: Rc<Operation>,
}

/// Waits or tests. Gives the active requests, and whether enough of them are over.
fn progress(handles: Array<Handle<Request>>, count: usize, until: Until, blocking: bool) -> Result<(Vec<Named>, bool)> {
    clock::pause();
    let mut active = Vec::with_capacity(count);
    for position in 0..count {
        if let Some(request) = handles.at(position).get()?.get_optional()?
            && let Some(mut operation) = request.active()
        {
            if let Kind::Flush(buffer) = &request.kind
                && buffer::drain(buffer.as_ref(), blocking && (until == Until::All || count == 1))?
            {
                operation = Operation::done(Outcome::empty());
            }
            active.push(Named { position, request, operation });
        }
    }
    let is_enough = |active: &[Named]| match until {
        Until::All => active.iter().all(|named| named.operation.is_over()),
        Until::Any | Until::Some => active.is_empty() || active.iter().any(|named| named.operation.is_over()),
    };
    let is_flushing = |named: &Named| matches!(named.request.kind, Kind::Flush(_)) && !named.operation.is_over();
    if blocking && active.iter().any(is_flushing) {
        // The simulator cannot wait for a flush or a request, whichever comes first.
        loop {
            if let tested @ (_, true) = progress(handles, count, until, false)? {
                return Ok(tested);
            }
        }
    }
    let slots: Vec<u32> = active.iter().filter_map(|named| named.operation.slot()).collect();
    if !is_enough(&active) && !slots.is_empty() {
        let call = Call::Wait { slots, until, blocking };
        if blocking {
            link::ask(call);
        } else {
            polling::poll(call, |_| is_enough(&active));
        }
    }
    if blocking && !is_enough(&active) {
        link::fault(
            "it waits for ever for a request that only this rank can complete, by MPI_Pready or MPI_Grequest_complete",
        );
    }
    let is_enough = is_enough(&active);
    Ok((active, is_enough))
}

/// Whether the call in progress ends the requests that are over, or only looks at them.
fn ends_requests() -> bool {
    !entry::current().entry.name.starts_with("MPI_Request_get_status")
}

fn is_blocking() -> bool {
    entry::current().entry.name.starts_with("MPI_Wait")
}

/// The outcome of a request that is over. Unless the call only looks, the request is then inactive or gone.
fn conclude(named: &Named, handles: Array<Handle<Request>>) -> Result<Outcome> {
    let mut outcome = match &named.request.kind {
        Kind::Generalized(callbacks) => callbacks.query()?,
        _ => named.operation.outcome().unwrap_or_else(Outcome::empty),
    };
    if ends_requests() {
        named.request.operation.take();
        if let Kind::Generalized(callbacks) = &named.request.kind {
            outcome.error = outcome.error.or(callbacks.call(callbacks.free, None).err());
        }
        if matches!(named.request.kind, Kind::Once | Kind::Generalized(_) | Kind::Flush(_)) {
            handles.at(named.position).free()?;
        }
    }
    if outcome.error.is_some() {
        named.request.blame();
    }
    Ok(outcome)
}

/// Gives the position of the request that is over, `MPI_UNDEFINED` if none is active, and `None` if a test fails.
fn any(
    handles: Array<Handle<Request>>,
    count: usize,
    until: Until,
    status: StatusAt,
) -> Result<(Option<i32>, Result<()>)> {
    let (active, is_enough) = progress(handles, count, until, is_blocking())?;
    match active.iter().find(|named| named.operation.is_over()) {
        _ if !is_enough => Ok((None, Ok(()))),
        None => status.set(Status::empty()).and(status.set_error(0)).map(|()| (Some(UNDEFINED.get()), Ok(()))),
        Some(named) => {
            let outcome = conclude(named, handles)?;
            status.set(outcome.status).map(|()| (Some(named.position as i32), outcome.result()))
        }
    }
}

/// Writes the statuses of several requests. Their errors are written only if there is one.
fn report(outcomes: &[Outcome], statuses: StatusAt) -> Result<()> {
    outcomes.iter().enumerate().try_for_each(|(position, outcome)| statuses.at(position).set(outcome.status))?;
    let Some(first) = outcomes.iter().find_map(|outcome| outcome.error.as_ref()) else { return Ok(()) };
    for (position, outcome) in outcomes.iter().enumerate() {
        statuses.at(position).set_error(outcome.error.as_ref().map_or(0, Error::code))?;
    }
    Err(Error::with_code(ERR_IN_STATUS.get(), first.text().to_owned()))
}

fn all(handles: Array<Handle<Request>>, count: i32, flag: Option<Out<bool>>, statuses: StatusAt) -> Result<()> {
    let (active, is_enough) = progress(handles, length(count)?, Until::All, is_blocking())?;
    flag.map_or(Ok(()), |flag| flag.set(is_enough))?;
    if !is_enough {
        return Ok(());
    }
    let mut outcomes = vec![Outcome::empty(); count as usize];
    if active.len() < outcomes.len() {
        (0..outcomes.len()).try_for_each(|position| statuses.at(position).set_error(0))?;
    }
    for named in &active {
        outcomes[named.position] = conclude(named, handles)?;
    }
    report(&outcomes, statuses)
}

fn start(request: Handle<Request>) -> Result<()> {
    let request = request.get()?;
    request.blame();
    require!(request.active().is_none(), ERR_REQUEST, "the request is active already");
    let operation = match &request.kind {
        Kind::Persistent(start) => start(false)?,
        Kind::Partitioned(partitioned) => partitioned.start()?,
        _ => return fail!(ERR_REQUEST, "the request is not persistent"),
    };
    request.operation.replace(Some(operation));
    Ok(())
}

/// Ends the run if a request is still active.
pub(crate) fn check_at_finalize() {
    if let Some((_, site)) = Request::table().unfreed().iter().find(|(request, _)| request.active().is_some()) {
        link::fault_of(
            *site,
            format!("its request is still active at {}; no wait or test has completed it", site::cite(site::current())),
        );
    }
}

pub(crate) fn start_generalized([query, free, cancel, extra]: [usize; 4], is_fortran: bool) -> Handle<Request> {
    let callbacks = Generalized { query, free, cancel, extra, is_fortran: is_fortran.into(), is_freed: false.into() };
    Request::handle(Kind::Generalized(callbacks), Role::Other, None, Some(Rc::default()))
}

calls!(
    fn MPI_Wait(request: Array<Handle<Request>>, status: StatusAt) {
        any(request, 1, Until::All, status)?.1
    }

    fn MPI_Test(request: Array<Handle<Request>>, flag: Out<bool>, status: StatusAt) {
        let (position, result) = any(request, 1, Until::All, status)?;
        flag.set(position.is_some()).and(result)
    }

    fn MPI_Request_get_status(request: Handle<Request>, flag: Out<bool>, status: StatusAt) {
        let mut raw = request.to_raw();
        let (position, result) = any(Array::from_raw(address_of(&mut raw)), 1, Until::All, status)?;
        flag.set(position.is_some()).and(result)
    }

    fn MPI_Waitany(count: i32, requests: Array<Handle<Request>>, index: Out<i32>, status: StatusAt) {
        let (position, result) = any(requests, length(count)?, Until::Any, status)?;
        index.set(position.unwrap_or(UNDEFINED.get())).and(result)
    }

    #[also(MPI_Request_get_status_any)]
    fn MPI_Testany(count: i32, requests: Array<Handle<Request>>, index: Out<i32>, flag: Out<bool>, status: StatusAt) {
        let (position, result) = any(requests, length(count)?, Until::Any, status)?;
        index.set(position.unwrap_or(UNDEFINED.get())).and(flag.set(position.is_some())).and(result)
    }

    fn MPI_Waitall(count: i32, requests: Array<Handle<Request>>, statuses: StatusAt) {
        all(requests, count, None, statuses)
    }

    #[also(MPI_Request_get_status_all)]
    fn MPI_Testall(count: i32, requests: Array<Handle<Request>>, flag: Out<bool>, statuses: StatusAt) {
        all(requests, count, Some(flag), statuses)
    }

    #[also(MPI_Testsome, MPI_Request_get_status_some)]
    fn MPI_Waitsome(
        count: i32,
        requests: Array<Handle<Request>>,
        ended: Out<i32>,
        indices: Array<i32>,
        statuses: StatusAt,
    ) {
        let (mut active, _) = progress(requests, length(count)?, Until::Some, is_blocking())?;
        if active.is_empty() {
            return ended.set(UNDEFINED.get());
        }
        active.retain(|named| named.operation.is_over());
        ended.set(active.len() as i32)?;
        indices.write(active.iter().map(|named| named.position as i32))?;
        report(&active.iter().map(|named| conclude(named, requests)).collect::<Result<Vec<_>>>()?, statuses)
    }

    fn MPI_Start(request: Out<Handle<Request>>) {
        start(request.get()?)
    }

    fn MPI_Startall(count: i32, requests: Array<Handle<Request>>) {
        requests.read(length(count)?)?.into_iter().try_for_each(start)
    }

    fn MPI_Cancel(request: Out<Handle<Request>>) {
        let request = request.get()?.get()?;
        request.blame();
        let Some(operation) = request.active() else { return fail!(ERR_REQUEST, "the request is not active") };
        match &request.kind {
            Kind::Generalized(callbacks) => {
                let mut is_over = usize::from(operation.is_over());
                callbacks.call(
                    callbacks.cancel,
                    Some(if callbacks.is_fortran.get() { address_of(&mut is_over) } else { is_over }),
                )
            }
            _ if request.role == Role::Other => fail!(ERR_REQUEST, "only a send or a receive can be cancelled"),
            _ => {
                operation.cancel();
                Ok(())
            }
        }
    }

    fn MPI_Request_free(handle: Out<Handle<Request>>) {
        let request = handle.get()?.get()?;
        request.blame();
        match (&request.kind, request.active()) {
            (Kind::Generalized(callbacks), Some(operation)) if !operation.is_over() => {
                callbacks.is_freed.set(true);
                return handle.set(Handle::null());
            }
            (Kind::Generalized(callbacks), _) => callbacks.call(callbacks.free, None)?,
            (_, Some(operation)) => operation.abandon(request.role == Role::Recv),
            (_, None) => {}
        }
        handle.free()
    }

    fn MPI_Grequest_start(query: usize, free: usize, cancel: usize, extra: usize, request: Out<Handle<Request>>) {
        let is_fortran = site::code_at(entry::current().caller.address) == site::Code::Fortran;
        request.set(start_generalized([query, free, cancel, extra], is_fortran))
    }

    /// MPICH's Fortran library calls this one.
    fn MPII_Grequest_set_lang_f77(request: Handle<Request>) {
        if let Kind::Generalized(callbacks) = &request.get()?.kind {
            callbacks.is_fortran.set(true);
        }
        Ok(())
    }

    fn MPI_Grequest_complete(handle: Handle<Request>) {
        let request = handle.get()?;
        let Kind::Generalized(callbacks) = &request.kind else {
            return fail!(ERR_REQUEST, "the request is not a generalized one");
        };
        request.operation.replace(Some(Operation::done(Outcome::empty())));
        if callbacks.is_freed.get() {
            handle.release();
            callbacks.call(callbacks.free, None)?;
        }
        Ok(())
    }
);
