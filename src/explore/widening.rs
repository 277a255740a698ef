//! The search of a real program: its executions in order of how many choices they change, on several cores.
//!
//! An execution of a real program is slow, so a budget seldom covers them all. Most bugs need only a few unusual
//! choices, wherever in the run those are. So the first execution takes the first option of every branch, the next ones
//! differ from it in one choice, and so on. Each execution is the same as in a search by depth, and only their order
//! differs. They run in waves whose sizes do not depend on the number of cores, so neither does the result.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::budget::Budget;
use super::chooser::Known;
use super::execution::Ending;
use super::search::{Executed, Learned, Outcomes, Search};
use super::show::Listing;
use super::trail::{Branch, Trail};
use super::{Exploration, Explored, Extent, Finding, Witness, verdict};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::ids::OpId;
use crate::base::progress::Activity;
use crate::base::units::counted;
use crate::engine::{Input, Reading};
use crate::policy::Decision;
use crate::program::Program;

/// For each site with a loop of polls that was seen to give up only after many: its most failures.
pub(crate) type LongLoops = BTreeMap<u32, u32>;

/// A program of which several copies can be explored at once.
pub(crate) trait Rerun: Program {
    /// Before an execution. `surroundings` other than 0 change what a rank can learn outside MPI.
    fn prepare(&mut self, long_loops: &LongLoops, surroundings: u32);

    /// Those that it was prepared with, and those that the execution has shown.
    fn long_loops(&self) -> &LongLoops;
}

/// The budget, unless another is given.
const DEFAULT_TIME: Duration = Duration::from_secs(55);
const LARGEST_WAVE: usize = 256;
/// Before a program is called safe, its first execution is repeated this often, to see that it repeats itself.
const REPETITIONS: u32 = 3;
/// The most executions spent on learning whether another buffering is safe.
const SIDE_SEARCH: u64 = 200;
const CHOICES_SHOWN: usize = 8;

/// A branch that some execution has passed.
struct Node {
    /// The branch before it, and the option that leads from there to this one.
    parent: Option<Step>,
    options: u32,
    may_be_put_off: bool,
    /// How many of the choices that lead here are not first options.
    changes: u32,
}

/// A node, and one of its options.
type Step = (u32, u32);

/// All branches that are known, and the options of theirs that have not been tried.
#[derive(Default)]
struct Tree {
    nodes: Vec<Node>,
    /// By their number of changes: nodes, each with a range of options.
    untried: BTreeMap<u32, VecDeque<(u32, std::ops::Range<u32>)>>,
}

impl Tree {
    fn offer(&mut self, node: u32, options: std::ops::Range<u32>) {
        if !options.is_empty() {
            self.untried.entry(self.nodes[node as usize].changes + 1).or_default().push_back((node, options));
        }
    }

    /// An untried option with the fewest changes.
    fn take(&mut self) -> Option<Step> {
        let mut fewest = self.untried.first_entry()?;
        let (node, options) = fewest.get_mut().front_mut()?;
        let step = (*node, options.next()?);
        fewest.get_mut().pop_front_if(|(_, options)| std::ops::Range::is_empty(options));
        if fewest.get().is_empty() {
            fewest.remove();
        }
        Some(step)
    }

    /// The steps from the first branch to `last`.
    fn path(&self, last: Option<Step>) -> Vec<Step> {
        let mut path: Vec<Step> = std::iter::successors(last, |&(node, _)| self.nodes[node as usize].parent).collect();
        path.reverse();
        path
    }

    fn trail(&self, last: Option<Step>) -> Vec<Branch> {
        let branch = |(node, taken): Step| {
            let Node { options, may_be_put_off, .. } = self.nodes[node as usize];
            Branch { options: options as usize, taken: taken as usize, may_be_put_off }
        };
        self.path(last).into_iter().map(branch).collect()
    }

    /// Takes in the branches of the execution that went through `last`.
    fn grow(&mut self, mut last: Option<Step>, branches: &[Branch]) {
        let mut path = self.path(last);
        let changes = last.map_or(0, |(node, _)| self.nodes[node as usize].changes + 1);
        for branch in &branches[path.len()..] {
            let (node, options) = (self.nodes.len() as u32, branch.options as u32);
            self.nodes.push(Node { parent: last, options, may_be_put_off: false, changes });
            self.offer(node, 1..options);
            path.push(*last.insert((node, 0)));
        }
        for ((node, _), branch) in path.into_iter().zip(branches) {
            if branch.may_be_put_off && !std::mem::replace(&mut self.nodes[node as usize].may_be_put_off, true) {
                self.offer(node, branch.options as u32..branch.options as u32 + 1);
            }
        }
    }

    fn untried(&self) -> usize {
        self.untried.values().flatten().map(|(_, options)| options.len()).sum()
    }
}

/// What every execution of a wave starts from.
struct Conditions<'c> {
    settings: &'c Exploration,
    learned: Learned,
    long_loops: LongLoops,
    budget: Budget<'c>,
}

/// An execution, with all that it has shown.
struct Tried {
    executed: Executed,
    branches: Vec<Branch>,
    learned: Learned,
    long_loops: LongLoops,
    notes: Vec<String>,
}

impl Conditions<'_> {
    fn execute(&self, program: &mut dyn Rerun, trail: Vec<Branch>, explain: bool, surroundings: u32) -> Result<Tried> {
        program.prepare(&self.long_loops, surroundings);
        let (mut input, mut budget) = (Input::Live(program), self.budget);
        let known = Known::of(&input);
        let mut search = Search::new(self.settings, &mut input, &known, Reading::AsWritten, &mut budget);
        (search.trail, search.learned) = (Trail::following(trail), self.learned.clone());
        let executed = search.execute(explain)?;
        let Search { trail, learned, notes, .. } = search;
        let branches = if executed.ending == Ending::Abandoned { Vec::new() } else { trail.into_branches()? };
        Ok(Tried { executed, branches, learned, long_loops: program.long_loops().clone(), notes })
    }

    /// Gives the results in the order of the trails.
    fn execute_all<P: Rerun + Send>(&self, programs: &mut [P], trails: Vec<Vec<Branch>>) -> Vec<Result<Tried>> {
        let helpers = programs.len().min(trails.len()) - 1;
        let (waiting, done) = (Mutex::new(trails.into_iter().enumerate()), Mutex::new(BTreeMap::new()));
        let work = |program: &mut P| {
            let next = || waiting.lock().ok().filter(|_| self.budget.allows(0))?.next();
            for (position, trail) in std::iter::from_fn(next) {
                let tried = self.execute(program, trail, false, 0);
                done.lock().unwrap_or_else(PoisonError::into_inner).insert(position, tried);
            }
        };
        std::thread::scope(|scope| {
            let (own, others) = programs.split_first_mut().expect("there is a program");
            others.iter_mut().take(helpers).for_each(|program| drop(scope.spawn(|| work(program))));
            work(own);
        });
        done.into_inner().unwrap_or_default().into_values().collect()
    }

    /// Runs a faulty execution again, for its fault and its witness.
    fn explain(&self, program: &mut dyn Rerun, trail: Vec<Branch>, found: &Finding) -> Result<Finding> {
        let mut finding = self.execute(program, trail, true, 0)?.executed.finding;
        if finding.status != found.status && self.budget.allows(0) {
            let [first, second] = [found.status, finding.status];
            let message =
                format!("the program is not deterministic: the same choices end as `{first}` and as `{second}`");
            return Err(
                Error::of(ErrorKind::Nondeterministic, message).help("seed its random numbers, and read no clock")
            );
        }
        if let Some((fault, witness)) = finding.fault.as_mut().zip(finding.witness.as_ref()) {
            fault.choices = choices(program, witness);
        }
        Ok(finding)
    }
}

/// A witness's choices in words, for the run that `program` has just made.
fn choices(program: &dyn Program, witness: &Witness) -> Vec<String> {
    let call = |op: OpId| {
        program
            .site(op)
            .map_or(op.to_string(), |site| format!("rank {}'s {} at {}", op.rank, site.name, site.place.with_caller()))
    };
    let matches =
        witness.matches.iter().map(|made| format!("{} gets the message of {}", call(made.recv), call(made.send)));
    let buffered = witness.buffered.iter().map(|&op| format!("{} returns without waiting for its partners", call(op)));
    let results = witness.results.iter().map(|(&op, decision)| match decision {
        Decision::Succeeds(true) => format!("{} succeeds", call(op)),
        Decision::Succeeds(false) => format!("{} fails", call(op)),
        Decision::End(ended) if ended.is_empty() => format!("{} fails", call(op)),
        Decision::End(ended) => {
            format!("{} completes {}", call(op), ended.iter().map(|&it| call(it)).collect::<Vec<_>>().join(" and "))
        }
    });
    let delayed = witness
        .after
        .iter()
        .filter_map(|(&op, after)| Some(format!("{} comes after {}", call(op), call(after.last()?.op()))));
    let mut all: Vec<String> = buffered.chain(delayed).chain(results).chain(matches).collect();
    all.dedup();
    if all.len() > CHOICES_SHOWN {
        let earlier = all.drain(..all.len() - CHOICES_SHOWN).count();
        all.insert(0, format!("{} that the witness lists, and then:", counted(earlier, "choice")));
    }
    all
}

impl Exploration {
    /// When a search that begins now must end.
    pub(crate) fn deadline(&self) -> Option<Instant> {
        Instant::now().checked_add(self.max_time.or(self.max_steps.and(Some(DEFAULT_TIME)))?)
    }

    /// Searches a program, with one copy of it for each core. `scope` says what a safe verdict covers.
    pub(crate) fn search_widely<P: Rerun + Send>(
        &self,
        programs: &mut [P],
        deadline: Option<Instant>,
        scope: impl Fn(&mut [P]) -> String,
    ) -> Result<Explored> {
        let meter = self.progress.start(Activity::Exploration, self.max_executions)?;
        let budget = Budget { steps: None, deadline, ..self.budget(&meter) };
        let mut conditions =
            Conditions { settings: self, learned: Learned::default(), long_loops: LongLoops::new(), budget };
        let (mut tree, mut outcomes, mut senders, mut notes) =
            (Tree::default(), Outcomes::default(), Learned::default(), Vec::new());
        let (mut wave, mut executions) = (vec![None], 0);
        let extent = 'search: loop {
            let trails: Vec<Vec<Branch>> = wave.iter().map(|&last| tree.trail(last)).collect();
            let mut results = conditions.execute_all(programs, trails).into_iter();
            let mut starts_over = false;
            for last in wave {
                let Some(tried) =
                    results.next().transpose()?.filter(|tried| tried.executed.ending != Ending::Abandoned)
                else {
                    tree.untried.entry(last.map_or(0, |(node, _)| tree.nodes[node as usize].changes + 1)).or_default();
                    break 'search Extent::OutOfBudget;
                };
                let Executed { ending, finding, ordinals, lessons } = tried.executed;
                if ending == Ending::TooWide {
                    break 'search Extent::TooWide;
                }
                executions += 1;
                conditions.budget.spend(0, 1);
                meter.advance(1)?;
                tree.grow(last, &tried.branches);
                tried
                    .learned
                    .senders
                    .into_iter()
                    .for_each(|(recv, sends)| senders.senders.entry(recv).or_default().extend(sends));
                notes = if notes.is_empty() { tried.notes } else { notes };
                let found = finding.clone();
                let explain = || conditions.explain(&mut programs[0], tried.branches, &found);
                let goes_on = outcomes.consider(self.all, (ending, finding, ordinals), explain)?;
                starts_over = conditions.learned.learn(lessons) | (conditions.long_loops != tried.long_loops);
                conditions.long_loops = tried.long_loops;
                if !goes_on {
                    break 'search Extent::FirstFault;
                } else if starts_over {
                    break;
                }
            }
            let room = (executions as usize)
                .min(LARGEST_WAVE)
                .min(conditions.budget.executions.map_or(usize::MAX, |left| left as usize));
            if starts_over {
                (tree, wave) = (Tree::default(), vec![None]);
            } else if tree.untried.is_empty() {
                break Extent::Exhausted;
            } else {
                wave = std::iter::from_fn(|| tree.take()).take(room).map(Some).collect();
            }
            if room == 0 {
                break Extent::OutOfBudget;
            }
        };
        let mut explored = Explored { notes, ..outcomes.explored(senders, extent, executions, true) };
        // The first copy has run the first execution, and remembers its calls.
        for surroundings in if explored.is_safe() { 1..REPETITIONS + 1 } else { 0..0 } {
            let again = conditions.execute(&mut programs[0], Vec::new(), false, surroundings)?.executed;
            if again.ending == Ending::Abandoned {
                (explored.complete, explored.extent) = (false, Extent::OutOfBudget);
            } else if again.ending == Ending::Outcome && again.finding.is_faulty() {
                let message = format!(
                    "the program is not deterministic: choices that ended well now end as `{}`",
                    again.finding.status
                );
                return Err(
                    Error::of(ErrorKind::Nondeterministic, message).help("seed its random numbers, and read no clock")
                );
            }
        }
        programs[0].prepare(&conditions.long_loops, 0);
        let (mut input, side) =
            (Input::Live(&mut programs[0]), Self { max_executions: Some(SIDE_SEARCH), ..self.clone() });
        let known = Known::of(&input);
        explored.verdict = verdict::in_words(&side, &mut input, &known, &explored, conditions.budget)?;
        if explored.is_safe() {
            explored.verdict += &format!(". {}", scope(programs));
        } else if explored.first_fault().is_none() && explored.extent == Extent::OutOfBudget {
            explored.verdict += &coverage(&tree);
        }
        explored.listing = Listing::new(&explored, None, self.all);
        meter.check().map(|()| explored)
    }
}

/// How far an incomplete search has come.
fn coverage(tree: &Tree) -> String {
    match tree.untried.first_key_value() {
        None | Some((0, _)) => String::new(),
        Some((&changes, _)) => format!(
            ". Every known run that differs from the first in at most {} was tried, and at least {} more are left",
            counted(changes - 1, "choice"),
            tree.untried()
        ),
    }
}
