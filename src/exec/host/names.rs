//! Keeps the name and place of each call of a run, for a timeline that is written while the program is busy running.

use std::cell::RefCell;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::base::ids::{OpId, Rank};
use crate::observe::Observer;
use crate::program::Program;
use crate::protocol::Event;
use crate::report::{CallName, Calls};

type Name = Rc<CallName>;

#[derive(Default)]
pub(super) struct Names {
    by_rank: RefCell<FxHashMap<Rank, Vec<Name>>>,
    distinct: RefCell<FxHashSet<Name>>,
}

impl Observer for &Names {
    fn see(&mut self, _: f64, event: &Event, program: &dyn Program) {
        if let Event::Began { op: op @ OpId { part: 0, .. }, .. } = *event
            && let Some(site) = program.site(op)
        {
            let call = site.name.chars().filter(|&letter| letter.is_ascii_alphanumeric() || letter == '_').collect();
            let (name, mut distinct) = (Rc::new(CallName::new(call, Some(site.place))), self.distinct.borrow_mut());
            let name = distinct.get(&name).cloned().unwrap_or(name);
            distinct.insert(Rc::clone(&name));
            self.by_rank.borrow_mut().entry(op.owner()).or_default().push(name);
        }
    }
}

impl Calls for Names {
    fn name_of(&self, op: OpId) -> CallName {
        let name = self.by_rank.borrow().get(&op.owner()).and_then(|names| names.get(op.index as usize).cloned());
        name.map_or(CallName::new("MPI_Finalize".into(), None), Rc::unwrap_or_clone)
    }
}
