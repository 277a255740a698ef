//! What is done to open requests: start, wait, test, cancel and free.

use super::Translator;
use super::messages::{Answer, Details};
use crate::record::calls::Kind;
use crate::record::requests::Request;
use crate::record::spool::{Envelope, Fields, Handle, Record};
use crate::trace::Until;

impl Translator<'_> {
    /// Fails if it names a request of an unmodelled call, after starting the others.
    pub(super) fn start(&mut self, fields: &mut Fields) -> Option<()> {
        let handles = fields.handles()?;
        let (mut plain, mut known) = (Vec::new(), 0);
        for &handle in &handles {
            let Some(mut request) = self.requests.take(handle) else { continue };
            if std::mem::take(&mut request.details.is_idle) {
                known += 1;
                if let Some(wildcard) = request.details.wildcard {
                    self.write_starts(&std::mem::take(&mut plain));
                    let matched = self.ask_for_match(&mut request.details);
                    self.write_recv("irecv", wildcard, Some(request.number), matched);
                } else {
                    plain.push(request.number);
                }
            }
            self.requests.put_back(request);
        }
        self.write_starts(&plain);
        (known == handles.len()).then_some(())
    }

    fn write_starts(&mut self, numbers: &[u32]) {
        match numbers {
            [] => {}
            [one] => _ = self.lines.line("start").with("req", one),
            _ => _ = self.lines.line("startall").with("reqs", numbers),
        }
    }

    pub(super) fn free(&mut self, fields: &mut Fields) -> Option<()> {
        // An unknown request is that of a call that has been counted already.
        if let Some(request) = self.requests.take(*fields.handles()?.first()?) {
            if !(request.details.is_idle && request.details.wildcard.is_some()) {
                self.lines.line("request_free").with("req", request.number);
            }
            self.requests.close(request);
        }
        Some(())
    }

    pub(super) fn cancel(&mut self, fields: &mut Fields) -> Option<()> {
        let mut request = self.take_active(*fields.handles()?.first()?)?;
        if request.details.cancel_question.is_none() {
            let cancelled = match self.ask(&mut request.details.cancel_question) {
                Answer::Cancelled(cancelled) => Some(cancelled),
                Answer::Unknown | Answer::Matched(_) => None,
            };
            self.lines.line("cancel").with("req", request.number).maybe("cancelled", cancelled);
        }
        self.requests.put_back(request);
        Some(())
    }

    pub(super) fn wait(&mut self, fields: &mut Fields, blocking: bool, until: Option<Until>) -> Option<()> {
        let mut named: Vec<_> = fields.handles()?.into_iter().map(|handle| self.take_active(handle)).collect();
        let numbers: Vec<u32> = named.iter().flatten().map(|request| request.number).collect();
        let has_choice = !blocking || matches!(until, Some(Until::Any | Until::Some));
        let (mut ended, mut has_results) = (Vec::new(), false);
        while let Some((which, status)) = fields.word().zip(fields.envelope()) {
            has_results = true;
            if let Some(mut request) = named.get_mut((which / 2) as usize).and_then(Option::take) {
                request.is_doubtful |= has_choice;
                ended.push(request.number);
                self.end(request, status, which % 2 == 1);
            }
        }
        for request in named.into_iter().flatten() {
            self.requests.put_back(request);
        }
        // A `waitany` that an unmodelled request ended did not wait for ours.
        if numbers.is_empty() || blocking && ended.is_empty() && has_results {
            return Some(());
        }
        let mut line = self.lines.prefixed(if blocking { "wait" } else { "test" }, suffix(until));
        match until {
            None => line.with("req", numbers[0]),
            Some(_) => line.with("reqs", &numbers),
        };
        line.maybe("ended", (has_choice && !(blocking && ended.is_empty())).then_some(&ended));
        Some(())
    }

    /// Whether a poll that missed was looking for anything that the trace holds.
    pub(super) fn awaits_something(&mut self, miss: &Record) -> bool {
        if !matches!(miss.call.kind, Kind::Wait { .. }) {
            return true;
        }
        let mut is_active = |handle| self.take_active(handle).map(|request| self.requests.put_back(request)).is_some();
        miss.fields().handles().is_some_and(|handles| handles.into_iter().any(&mut is_active))
    }

    fn take_active(&mut self, handle: Handle) -> Option<Request<Details>> {
        let request = self.requests.take(handle)?;
        if request.details.is_idle {
            self.requests.put_back(request);
            return None;
        }
        Some(request)
    }

    fn end(&mut self, mut request: Request<Details>, status: Envelope, cancelled: bool) {
        let details = &mut request.details;
        if let Some(question) = details.cancel_question.take() {
            self.answers[question] = Answer::Cancelled(cancelled);
        }
        if let Some((question, (pattern, _))) = details.match_question.take().zip(details.wildcard) {
            let matched = pattern.matched(status).filter(|_| !cancelled);
            self.answers[question] = matched.map_or(Answer::Unknown, Answer::Matched);
        }
        if details.is_persistent {
            details.is_idle = true;
            self.requests.put_back(request);
        } else {
            self.requests.close(request);
        }
    }
}

fn suffix(until: Option<Until>) -> &'static str {
    match until {
        None => "",
        Some(Until::All) => "all",
        Some(Until::Any) => "any",
        Some(Until::Some) => "some",
    }
}
