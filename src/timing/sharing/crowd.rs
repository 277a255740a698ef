//! How a link that owns many flows changes its level without visiting them.
//!
//! A *loose* flow books more than it uses, so its level may move freely below that booking. That is
//! sound only on open links. A link that is full, or nearly so, with a crowd's flows *follows* their
//! owner instead: it books the loose ones as one, by their summed slope. Any other flow is *watched*.

use super::deadlines::{Deadlines, NEVER, deadline};
use super::followers::Followers;
use super::ledger::{Flow, FlowId, Ledger};
use super::mesh::{Crossing, Link, LinkIndex, NONE, greater, lesser};
use super::queue::Queue;

/// A clock that runs at a link's level. A loose flow ends at a fixed reading of it, however the level changes.
#[derive(Clone, Copy, Default)]
pub(super) struct Clock {
    since: f64,
    reading: f64,
    speed: f64,
}

impl Clock {
    #[inline]
    pub(super) fn read(&self, now: f64) -> f64 {
        self.reading + (now - self.since) * self.speed
    }

    #[inline]
    fn set_speed(&mut self, now: f64, speed: f64) {
        *self = Self { since: now, reading: self.read(now), speed };
    }

    /// When it will show `reading`.
    #[inline]
    fn time_of(&self, reading: f64) -> f64 {
        self.since + greater((reading - self.reading) / self.speed, 0.0)
    }
}

#[derive(Default)]
pub(super) struct Crowd {
    pub(super) clock: Clock,
    pub(super) loose: Queue,
    /// The loose flows' load on their owner for each unit of its level.
    slope: f64,
    /// The sum of what `slope` has been at each subtraction, which bounds its rounding error.
    wear: f64,
    /// No loose flow has booked less than this.
    pub(super) ceiling: f64,
    pub(super) followers: Followers,
    /// How many changes of level to let pass before trying again to loosen the watched flows.
    pub(super) rest: u8,
    /// Its deadline is out of date.
    stale: bool,
}

impl Crowd {
    /// Whether `slope` should be summed afresh. The allowance grows with the cost of doing that.
    #[inline]
    fn is_worn(&self) -> bool {
        self.wear > self.slope * f64::from(4096 + self.loose.len() as u32)
    }

    /// Makes a flow loose, and gives what it should book. Its `work` must be up to date.
    #[inline(always)]
    pub(super) fn admit(&mut self, (id, flow): (FlowId, &mut Flow), slope: f64, headroom: f64, now: f64) -> f64 {
        let booking = lesser(flow.cap, self.clock.speed * headroom);
        (flow.work, flow.turn) = (self.clock.read(now) + flow.work, flow.turn.wrapping_add(1));
        self.loose.push(id, flow);
        self.slope += slope;
        self.ceiling = lesser(self.ceiling, booking);
        booking
    }

    /// Makes a flow stop being loose.
    #[inline(always)]
    pub(super) fn dismiss(&mut self, id: FlowId, flows: &mut [Flow], crossings: &[Crossing]) {
        let flow = &mut flows[id as usize];
        flow.turn = flow.turn.wrapping_add(1);
        self.wear += self.slope;
        self.slope -= crossings[flow.own as usize].slope;
        self.loose.note_leaver(id, flows);
    }

    /// Given a link and the slope there of a flow that `joins` the crowd (1) or leaves it (-1):
    /// books that if the link is a follower, and tells whether it is.
    #[inline(always)]
    pub(super) fn lead(&mut self, owner: LinkIndex, joins: f64) -> impl FnMut(LinkIndex, &mut Link, f64) -> bool {
        move |index, link, slope| {
            let is_led = link.leader == owner;
            if is_led {
                self.add_led(index, link, slope * joins);
            }
            is_led
        }
    }

    #[cold]
    fn add_led(&mut self, index: LinkIndex, link: &mut Link, slope: f64) {
        link.add_load(slope * self.clock.speed, self.clock.speed);
        *self.followers.slope_on(index) += slope;
    }
}

#[derive(Default)]
pub(super) struct Crowds {
    pub(super) all: Vec<Crowd>,
    /// When each one's first loose flow ends.
    pub(super) deadlines: Deadlines,
    vacant: Vec<u32>,
    stale: Vec<u32>,
}

impl Crowds {
    /// A crowd whose deadline is about to change.
    #[inline(always)]
    pub(super) fn change(&mut self, index: u32) -> &mut Crowd {
        let crowd = &mut self.all[index as usize];
        if !std::mem::replace(&mut crowd.stale, true) {
            self.stale.push(index);
        }
        crowd
    }

    #[inline]
    pub(super) fn reschedule(&mut self) {
        while let Some(index) = self.stale.pop() {
            let crowd = &mut self.all[index as usize];
            crowd.stale = false;
            self.deadlines.set(index, crowd.loose.first().map_or(NEVER, |(_, end)| deadline(crowd.clock.time_of(end))));
        }
    }
}

impl Ledger {
    #[inline]
    pub(super) fn crowd(&self, owner: LinkIndex) -> &Crowd {
        &self.crowds.all[self.link(owner).crowd as usize]
    }

    #[inline]
    pub(super) fn crowd_mut(&mut self, owner: LinkIndex) -> &mut Crowd {
        &mut self.crowds.all[self.mesh.links[owner as usize].crowd as usize]
    }

    /// Lets a full link have loose flows, if it cannot yet.
    pub(super) fn form_crowd(&mut self, owner: LinkIndex) {
        if self.link(owner).crowd != NONE {
            return;
        }
        let Crowds { all, vacant, deadlines, .. } = &mut self.crowds;
        let index = vacant.pop().unwrap_or_else(|| {
            all.push(Crowd::default());
            deadlines.reserve(all.len());
            all.len() as u32 - 1
        });
        self.link_mut(owner).crowd = index;
        let clock = Clock { since: self.now, reading: 0.0, speed: self.link(owner).level };
        let crowd = self.crowd_mut(owner);
        (crowd.clock, crowd.slope, crowd.wear, crowd.ceiling, crowd.rest) = (clock, 0.0, 0.0, f64::INFINITY, 0);
    }

    /// Ends a crowd that has no loose flow.
    pub(super) fn disband(&mut self, owner: LinkIndex) {
        while !self.crowd(owner).followers.is_empty() {
            let follower = self.crowd_mut(owner).followers.remove(0);
            self.link_mut(follower).leader = NONE;
        }
        let index = std::mem::replace(&mut self.link_mut(owner).crowd, NONE);
        self.crowds.vacant.push(index);
    }

    /// Settles a link whose flows are all loose, if that takes only a new speed for its clock. Tells whether it did.
    #[inline(always)]
    pub(super) fn glide(&mut self, index: LinkIndex) -> bool {
        let link = &mut self.mesh.links[index as usize];
        if link.crowd == NONE || !link.watched.is_empty() {
            return false;
        }
        let crowd = self.crowds.change(link.crowd);
        let level = (link.capacity - link.load) / crowd.slope;
        let glides = link.highest < level && level <= crowd.ceiling && crowd.followers.is_empty() && !crowd.is_worn();
        if glides {
            (link.level, link.slope) = (level, crowd.slope);
            link.rearm();
            crowd.clock.set_speed(self.now, level);
        }
        glides
    }

    #[inline(always)]
    pub(super) fn set_crowd_level(&mut self, owner: LinkIndex, level: f64) {
        let crowd = self.crowds.change(self.mesh.links[owner as usize].crowd);
        let change = level - crowd.clock.speed;
        crowd.clock.set_speed(self.now, level);
        if !crowd.followers.is_empty() {
            self.move_followers(owner, change, level);
        }
    }

    /// Makes loose a flow that is on no list of its owner.
    pub(super) fn join_crowd(&mut self, id: FlowId, headroom: f64) {
        let flow = &mut self.flows[id as usize];
        let crowd = self.crowds.change(self.mesh.links[flow.owner as usize].crowd);
        let (before, slope) = (flow.booked, self.mesh.crossings[flow.own as usize].slope);
        flow.work = flow.left(self.now);
        flow.booked = crowd.admit((id, flow), slope, headroom, self.now);
        let mut led = crowd.lead(flow.owner, 1.0);
        self.mesh.revisit(flow.route(), |index, link, slope| {
            link.load -= slope * before;
            if !led(index, link, slope) {
                link.add_load(slope * flow.booked, flow.booked);
            }
        });
    }

    /// Makes a flow stop being loose, and books it by itself on the followers too. It must then be given a level.
    pub(super) fn leave_crowd(&mut self, id: FlowId) {
        let flow = &mut self.flows[id as usize];
        let crowd = self.crowds.change(self.mesh.links[flow.owner as usize].crowd);
        (flow.work, flow.since) = (flow.work - crowd.clock.read(self.now), self.now);
        if !crowd.followers.is_empty() {
            let mut led = crowd.lead(flow.owner, -1.0);
            self.mesh.revisit(flow.route(), |index, link, slope| {
                if led(index, link, slope) {
                    link.load += slope * flow.booked;
                }
            });
        }
        crowd.dismiss(id, &mut self.flows, &self.mesh.crossings);
    }

    /// Makes a loose flow book exactly its level from now on.
    pub(super) fn watch(&mut self, id: FlowId) {
        self.leave_crowd(id);
        self.join_watched(id);
    }

    /// The slope of a crowd's loose flows.
    #[inline(always)]
    pub(super) fn loose_slope(&mut self, owner: LinkIndex) -> f64 {
        if self.crowd(owner).is_worn() {
            self.recount_crowd(owner);
        }
        self.crowd(owner).slope
    }

    #[cold]
    fn recount_crowd(&mut self, owner: LinkIndex) {
        let own_slope = |id: FlowId| self.mesh.crossings[self.flows[id as usize].own as usize].slope;
        let slope = self.crowd(owner).loose.iter(&self.flows).map(own_slope).fold(0.0, |sum, slope| sum + slope);
        let crowd = self.crowd_mut(owner);
        (crowd.slope, crowd.wear) = (slope, 0.0);
        self.recount(owner);
        for place in 0..self.crowd(owner).followers.all.len() {
            self.recount(self.crowd(owner).followers.all[place].0);
        }
    }
}
