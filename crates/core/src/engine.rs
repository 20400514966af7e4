//! The core's outer loop: run commands, hand over what changed, then keep it or undo it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::index::{Indexes, Table};
use crate::plan::Agenda;
use crate::time::{Deadline, Uptime};
use crate::*;

/// For the random part of an id. Hosted servers' names at their providers rest on it.
pub const ID_ALPHABET: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";

/// Limits and periods that are the same for the whole installation.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub failed_hold: Seconds,
    pub retention: Seconds,
    pub registration_ttl: Seconds,
    pub max_waiting_sessions: usize,
    pub max_registrations: usize,
    /// How long a lease lasts unrenewed. `None` where the store has one node, which needs no renewing.
    pub lease: Option<Seconds>,
    /// Those that this program was built without.
    pub missing_providers: &'static [Provider],
}

impl Default for Settings {
    fn default() -> Settings {
        Settings {
            failed_hold: Seconds::whole(60),
            retention: Seconds::whole(86_400),
            registration_ttl: Seconds::whole(90),
            max_waiting_sessions: 100_000,
            max_registrations: 2_000_000,
            lease: None,
            missing_providers: &[],
        }
    }
}

/// What the commands since the last commit have changed.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Batch {
    pub changes: Vec<Change>,
    pub events: Vec<Event>,
    /// Servers among the changes that differ only in when they were last seen.
    #[serde(skip)]
    pub only_seen: BTreeSet<ServerKey>,
}

impl Batch {
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.events.is_empty()
    }
}

pub(crate) struct JournalEntry {
    pub before: Option<Record>,
    pub after: Option<Record>,
}

#[derive(Default)]
pub struct Core {
    pub(crate) settings: Settings,
    pub(crate) now: Timestamp,
    entropy: u64,
    /// The token that the running command bears.
    pub(crate) caller: Option<Arc<Token>>,

    pub(crate) ledger: Ledger,
    pub(crate) tokens: BTreeMap<TokenKey, Arc<Token>>,
    pub(crate) nodes: BTreeMap<NodeKey, Arc<Node>>,
    pub(crate) leases: BTreeMap<LeaseKey, Lease>,
    pub(crate) fleets: BTreeMap<FleetKey, Arc<Fleet>>,
    pub(crate) servers: Table<ServerKey, Arc<Server>>,
    pub(crate) sessions: Table<SessionKey, Arc<Session>>,
    pub(crate) index: Indexes,
    pub(crate) agenda: Agenda,

    pub(crate) journal: BTreeMap<RecordKey, JournalEntry>,
    pub(crate) events: Vec<Event>,
    /// Finished sessions that this batch may ask about.
    pub(crate) finished: HashMap<Text, Arc<Session>>,
    /// Launched servers whose orders may have changed.
    pub(crate) woken: BTreeSet<ServerKey>,
    /// Heartbeats that changed only the time, and are not written yet.
    pub(crate) heard: BTreeMap<ServerKey, Moment>,
    pub(crate) write_heard_at: Option<Timestamp>,
    /// Those that this batch writes. They were acknowledged, so an undo must not lose them.
    pub(crate) heard_in_batch: Vec<(ServerKey, Moment)>,
}

impl Core {
    pub fn new(settings: Settings) -> Core {
        Core { settings, ..Core::default() }
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Acts on every deadline up to `now`, runs the command, and plans what follows from both.
    /// New ids are drawn from `entropy`.
    pub fn execute<C: Command>(&mut self, command: C, now: Timestamp, entropy: u64) -> C::Reply {
        self.now = self.now.max(now);
        self.entropy = entropy;
        if !command.precedes_deadlines() {
            self.settle();
        }
        let reply = command.run(self);
        self.settle();
        reply
    }

    /// Takes time in which nothing could be committed off the clock that servers are judged by.
    pub fn record_downtime(&mut self, span: Seconds) {
        let downtime_ms = self.ledger.downtime_ms + span.millis();
        self.write(Record::Ledger(Ledger { downtime_ms, ..self.ledger }));
    }

    /// Lends finished sessions from the store to the commands of this batch.
    pub fn recall(&mut self, sessions: impl IntoIterator<Item = Session>) {
        for session in sessions {
            self.finished.entry(session.id.clone()).or_insert_with(|| Arc::new(session));
        }
    }

    /// What must be stored before [`Core::commit`]. The events are handed over only once.
    pub fn batch(&mut self) -> Batch {
        let changed = self.journal.iter().filter(|(_, edit)| edit.before != edit.after);
        let only_seen = changed.clone().filter_map(|(_, edit)| match (&edit.before, &edit.after) {
            (Some(Record::Server(old)), Some(Record::Server(new))) => {
                old.is_only_older_than(new).then_some(new.key)
            }
            _ => None,
        });
        Batch {
            only_seen: only_seen.collect(),
            changes: changed.map(|(key, edit)| (*key, edit.after.clone())).collect(),
            events: std::mem::take(&mut self.events),
        }
    }

    /// The batch is stored.
    pub fn commit(&mut self) {
        self.journal.clear();
        self.events.clear();
        self.finished.clear();
        self.heard_in_batch.clear();
    }

    /// The batch is not known to be stored.
    pub fn undo(&mut self) {
        let journal = std::mem::take(&mut self.journal);
        self.restore(journal.into_iter().map(|(key, edit)| (key, edit.before)).collect());
        for (key, seen) in std::mem::take(&mut self.heard_in_batch) {
            self.hear(key, seen);
        }
        self.commit();
    }

    /// Sets records to what the store holds. Loading, catching up and undoing are all this.
    pub fn restore(&mut self, mut changes: Vec<Change>) {
        changes.sort_unstable_by_key(|(key, _)| *key);
        let is_live =
            |record: &Option<Record>| record.as_ref().is_some_and(|r| r.ended_at().is_none());
        // In this order, no record ever refers to one that is missing.
        for (key, _) in changes.iter().rev().filter(|(_, record)| !is_live(record)) {
            self.set(*key, None);
        }
        for (key, mut record) in changes.into_iter().filter(|(_, record)| is_live(record)) {
            record.iter_mut().for_each(|it| self.share_names(it));
            self.set(key, record);
        }
    }

    /// Only a record that has just been read can be changed in place, and only it needs this.
    fn share_names(&self, record: &mut Record) {
        let names = match record {
            Record::Session(it) => Arc::get_mut(it).map(|it| (&mut it.build, &mut it.region)),
            Record::Server(it) => match Arc::get_mut(it).map(|it| &mut it.origin) {
                Some(Origin::Registered(Registration { details, .. })) => {
                    Some((&mut details.land_type, &mut details.region))
                }
                _ => None,
            },
            _ => None,
        };
        if let Some((build, region)) = names {
            (*build, *region) = self.index.shared_names(build.clone(), region.clone());
        }
    }

    /// Makes `records` the only ones.
    pub fn reload(&mut self, records: Vec<Record>) {
        // After a restored backup, a key may name another record than it does here.
        self.restore(self.records().map(|record| (record.key(), None)).collect());
        let count = |is_kind: fn(&&Record) -> bool| records.iter().filter(is_kind).count();
        let servers = count(|it| matches!(it, Record::Server(_)));
        let sessions = count(|it| matches!(it, Record::Session(_)));
        self.servers.expect(servers);
        self.sessions.expect(sessions);
        self.index.expect(servers, sessions);
        self.restore(records.into_iter().map(|record| (record.key(), Some(record))).collect());
    }

    /// Looks over what was restored, between batches. Another node's commit is at rest as a rule; if
    /// something does follow from it, that is left undone and due.
    pub fn look_over(&mut self, now: Timestamp) {
        self.now = self.now.max(now);
        self.plan();
        if !self.journal.is_empty() {
            self.undo();
            self.fleets.keys().for_each(|fleet| self.agenda.look_at(*fleet));
        }
    }

    /// Every live record, in no particular order.
    pub fn records(&self) -> impl Iterator<Item = Record> {
        std::iter::once(Record::Ledger(self.ledger))
            .chain(self.tokens.values().cloned().map(Record::Token))
            .chain(self.nodes.values().cloned().map(Record::Node))
            .chain(self.leases.values().copied().map(Record::Lease))
            .chain(self.fleets.values().cloned().map(Record::Fleet))
            .chain(self.servers.values().cloned().map(Record::Server))
            .chain(self.sessions.values().cloned().map(Record::Session))
    }

    /// The servers whose [`Core::orders`] may have changed since the last call.
    pub fn take_woken(&mut self) -> BTreeSet<ServerKey> {
        std::mem::take(&mut self.woken)
    }

    /// When the core next has something to do, if no command comes sooner.
    pub fn next_deadline(&self) -> Option<Timestamp> {
        if !self.agenda.is_empty() {
            return Some(self.now);
        }
        let timers = self.index.timers.earliest().chain(self.agenda.reviews.earliest());
        timers.map(|(deadline, _)| self.on_wall_clock(deadline)).chain(self.write_heard_at).min()
    }

    pub(crate) fn on_wall_clock(&self, deadline: Deadline) -> Timestamp {
        match deadline {
            Deadline::Wall(at) => at,
            Deadline::Uptime(Uptime(millis)) => Timestamp(millis + self.ledger.downtime_ms),
        }
    }

    pub(crate) fn is_due(&self, deadline: Deadline) -> bool {
        self.on_wall_clock(deadline) <= self.now
    }

    pub(crate) fn moment(&self) -> Moment {
        Moment { at: self.now, downtime_ms: self.ledger.downtime_ms }
    }

    pub(crate) fn next_key(&mut self) -> u64 {
        let last_key = self.ledger.last_key + 1;
        self.write(Record::Ledger(Ledger { last_key, ..self.ledger }));
        last_key
    }

    /// `prefix` and 60 random bits, so that ids stay unique even across a restored backup.
    pub(crate) fn fresh_id(&mut self, prefix: &str, separator: char) -> Text {
        // SplitMix64: one command may need many ids.
        self.entropy = self.entropy.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mut bits = self.entropy;
        bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        bits ^= bits >> 31;

        let mut id = String::with_capacity(prefix.len() + 13);
        id.push_str(prefix);
        id.push(separator);
        id.extend(
            (0..12).map(|place| char::from(ID_ALPHABET[(bits >> (5 * place)) as usize & 31])),
        );
        id.into()
    }
}
