//! What is done to open requests: start, wait, test, cancel and free.

use rustc_hash::FxHashSet;

use super::Translator;
use super::details::{Details, Numbers, OnStart};
use super::lists::Listing;
use super::messages::Answer;
use super::polls::Poll;
use crate::record::requests::Request;
use crate::record::spooled::{Envelope, Fields, Handle};
use crate::trace::{Form, Until};

/// What a wait or a test named, and what came of it.
#[derive(Debug, Default)]
pub(super) struct Outcome {
    /// It is left empty if `listing` says it all.
    pub(super) named: Numbers,
    /// The list for its line, if that has been chosen.
    pub(super) listing: Option<Listing>,
    pub(super) ended: Numbers,
    /// Whether it ended anything, if only the request of an unmodelled call.
    pub(super) has_results: bool,
    /// Whether it named a request that the program had already seen complete.
    pub(super) names_complete_request: bool,
}

impl Translator<'_> {
    /// Fails if it names a request of an unmodelled call, after starting the others.
    pub(super) fn start(&mut self, fields: &mut Fields) -> Option<()> {
        let handles = fields.handles()?;
        let (mut plain, mut known) = (Vec::new(), 0);
        for &handle in &handles {
            let Some(mut request) = self.take_request(handle) else { continue };
            if std::mem::take(&mut request.details.is_idle) {
                known += 1;
                self.start_one(&mut request, &mut plain);
            }
            self.requests.put_back(request);
        }
        self.write_starts(&mut plain);
        (known == handles.len()).then_some(())
    }

    /// Gathers in `plain` the requests that one `startall` can name, until another kind comes between.
    fn start_one(&mut self, request: &mut Request<Details>, plain: &mut Vec<u32>) {
        let (details, req) = (&mut request.details, Some(request.number));
        // A partitioned request has further numbers.
        self.lists.note_start(req.filter(|_| details.partitioned().is_none()));
        if !matches!(details.on_start, Some(OnStart::Start { .. })) {
            self.write_starts(plain);
        }
        match &mut details.on_start {
            Some(OnStart::Start { buffered_on }) => {
                buffered_on.inspect(|&comm| self.buffers.note_send(comm));
                plain.push(request.number);
            }
            Some(OnStart::Collective(collective)) => self.write_collective(collective, Form::Immediate, req),
            Some(OnStart::Partitioned(partitioned)) => self.start_partitioned(partitioned),
            Some(OnStart::Receive) | None => {
                let matched = self.ask_for_match(details);
                details.wildcard.inspect(|&wildcard| self.write_recv("irecv", wildcard, req, matched));
            }
        }
    }

    fn write_starts(&mut self, numbers: &mut Vec<u32>) {
        match numbers[..] {
            [] => {}
            [one] => _ = self.lines.line("start").with("req", one),
            _ => _ = self.lines.line("startall").with("reqs", &numbers),
        }
        numbers.clear();
    }

    pub(super) fn free(&mut self, fields: &mut Fields) -> Option<()> {
        // An unknown request is that of a call that has been counted already.
        let Some(mut request) = self.take_request(*fields.handles()?.first()?) else { return Some(()) };
        let mut freed = Numbers::default();
        match request.details.on_start {
            Some(OnStart::Start { .. }) => freed.add(request.number, false),
            _ if request.details.is_idle => {}
            _ => freed.add_request(&mut request),
        }
        for number in freed.open {
            self.lines.line("request_free").with("req", number);
        }
        request.is_doubtful |= !freed.over.is_empty();
        match &request.details.on_start {
            Some(OnStart::Collective(collective)) => self.handles.end_life(collective.comm),
            Some(OnStart::Partitioned(partitioned)) => self.release_pieces(partitioned, request.is_doubtful),
            _ => {}
        }
        self.requests.close(request);
        Some(())
    }

    pub(super) fn cancel(&mut self, fields: &mut Fields) -> Option<()> {
        let mut request = self.take_active(*fields.handles()?.first()?)?;
        let is_modelled = request.details.partitioned().is_none();
        if is_modelled && request.details.cancel_question.is_none() && !request.details.is_over {
            let cancelled = match self.ask(&mut request.details.cancel_question) {
                Answer::Cancelled(cancelled) => Some(cancelled),
                Answer::Unknown | Answer::Matched(_) => None,
            };
            self.lines.line("cancel").with("req", request.number).maybe("cancelled", cancelled);
        }
        self.requests.put_back(request);
        is_modelled.then_some(())
    }

    /// Ends the requests that a wait or a test ended. With `keeps`, the program must still wait for them.
    pub(super) fn end_requests(&mut self, fields: &mut Fields, has_choice: bool, keeps: bool) -> Option<Outcome> {
        let mut named: Vec<_> = fields.handles()?.into_iter().map(|handle| self.take_active(handle)).collect();
        let mut outcome = Outcome::default();
        for request in named.iter_mut().flatten() {
            outcome.named.add_request(request);
            outcome.names_complete_request |= request.details.is_over;
        }
        while let Some((which, status)) = fields.word().zip(fields.envelope()) {
            outcome.has_results = true;
            if let Some(mut request) = named.get_mut((which / 2) as usize).and_then(Option::take) {
                request.is_doubtful |= has_choice;
                outcome.ended.add_request(&mut request);
                self.answer(&mut request.details, status, which % 2 == 1);
                self.end(request, keeps);
            }
        }
        for request in named.into_iter().flatten() {
            self.requests.put_back(request);
        }
        Some(outcome)
    }

    /// Writes a wait or a test. Without an `until`, the call named one request.
    pub(super) fn write_wait(&mut self, outcome: Outcome, blocking: bool, until: Option<Until>, poll: &Poll) {
        let Outcome { mut named, listing, ended, has_results, names_complete_request } = outcome;
        let is_choice = matches!(until, Some(Until::Any | Until::Some));
        let mut until = until;
        if let Poll::Folded { others, .. } = poll
            && add_missing(&mut named.open, others)
            && !is_choice
        {
            until = Some(Until::Any);
        }
        let waits = blocking || *poll != Poll::AsCalled;
        match until {
            None | Some(Until::All) if waits => self.write_wait_line(true, until, &named.all(), None, poll),
            None | Some(Until::All) => self.write_wait_line(false, until, &named.open, Some(&ended.open), poll),
            Some(until) => {
                let until = if ended.open.len() > 1 { Until::Some } else { until };
                // The call did not wait for the open requests if another was complete already, or ended it.
                let waits_for_open =
                    waits && !(is_choice && names_complete_request || has_results && ended.open.is_empty());
                let results = (!waits_for_open || has_results).then_some(&ended.open[..]);
                match listing.or_else(|| self.lists.name(&named.open, &ended.open)) {
                    Some(listing) => self.write_listing(waits_for_open, until, listing, results, poll),
                    None => self.write_wait_line(waits_for_open, Some(until), &named.open, results, poll),
                }
                if blocking {
                    self.write_wait_line(true, None, &ended.over, None, poll);
                }
            }
        }
    }

    fn write_wait_line(&mut self, waits: bool, until: Option<Until>, reqs: &[u32], ended: Option<&[u32]>, poll: &Poll) {
        let suffix = match (until, reqs) {
            (_, []) => return,
            (None, [_]) => "",
            (None | Some(Until::All), _) => "all",
            (Some(Until::Any), _) => "any",
            (Some(Until::Some), _) => "some",
        };
        let mut line = self.lines.prefixed(if waits { "wait" } else { "test" }, suffix);
        if suffix.is_empty() { line.with("req", reqs[0]) } else { line.with("reqs", reqs) }
            .maybe("ended", ended)
            .maybe("polls", poll.failures().filter(|_| waits));
    }

    /// Writes a wait or a test for any or some of a list.
    fn write_listing(&mut self, waits: bool, until: Until, listing: Listing, ended: Option<&[u32]>, poll: &Poll) {
        let Listing { number, is_new, requests, .. } = listing;
        self.lines
            .prefixed(if waits { "wait" } else { "test" }, if until == Until::Any { "any" } else { "some" })
            .with("list", number)
            .maybe(if is_new { "reqs" } else { "more" }, (!requests.is_empty()).then_some(requests))
            .maybe("ended", ended)
            .maybe("polls", poll.failures().filter(|_| waits));
    }

    /// The requests that a wait or a test names.
    pub(super) fn request_numbers(&mut self, fields: &mut Fields, numbers: &mut Numbers) {
        let handles = fields.handles().unwrap_or_default();
        let named: Vec<_> = handles.into_iter().filter_map(|handle| self.take_active(handle)).collect();
        for mut request in named {
            numbers.add_request(&mut request);
            self.requests.put_back(request);
        }
    }

    fn take_active(&mut self, handle: Handle) -> Option<Request<Details>> {
        let request = self.take_request(handle)?;
        if request.details.is_idle {
            self.requests.put_back(request);
            return None;
        }
        Some(request)
    }

    pub(super) fn answer(&mut self, details: &mut Details, status: Envelope, cancelled: bool) {
        if let Some(question) = details.cancel_question.take() {
            self.answers[question] = Answer::Cancelled(cancelled);
        }
        if let Some((question, (pattern, _))) = details.match_question.take().zip(details.wildcard) {
            let matched = pattern.matched(status).filter(|_| !cancelled);
            self.answers[question] = matched.map_or(Answer::Unknown, Answer::Matched);
        }
    }

    pub(super) fn end(&mut self, mut request: Request<Details>, keeps: bool) {
        let details = &mut request.details;
        details.partitioned().into_iter().for_each(|partitioned| partitioned.set_over());
        (details.is_over, details.is_idle) = (keeps, !keeps);
        if keeps || details.on_start.is_some() {
            self.requests.put_back(request);
        } else {
            self.requests.close(request);
        }
    }
}

/// Adds to `numbers` those of `more` that it lacks, and says whether there were any.
fn add_missing(numbers: &mut Vec<u32>, more: &[u32]) -> bool {
    let length = numbers.len();
    if !more.is_empty() {
        let mut known = FxHashSet::from_iter(numbers.iter().copied());
        numbers.extend(more.iter().filter(|&&number| known.insert(number)));
    }
    numbers.len() > length
}
