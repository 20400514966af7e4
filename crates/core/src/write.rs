//! Reading and changing records. Every change passes through [`Core::write`] or [`Core::erase`].

use std::sync::Arc;

use crate::engine::JournalEntry;
use crate::*;

/// What an event is about.
#[derive(Clone, Copy)]
pub(crate) enum Subject {
    Installation,
    Fleet(FleetKey),
    Server(ServerKey),
    Session(SessionKey),
}

impl Core {
    pub(crate) fn node(&self, key: NodeKey) -> &Arc<Node> {
        &self.nodes[&key]
    }

    pub(crate) fn node_named(&self, name: &str) -> Option<&Arc<Node>> {
        self.nodes.values().find(|node| node.is_machine() && node.config.name == name)
    }

    pub(crate) fn fleet(&self, key: FleetKey) -> &Arc<Fleet> {
        &self.fleets[&key]
    }

    pub(crate) fn fleet_named(&self, name: &str) -> Option<&Arc<Fleet>> {
        self.index.fleet_names.get(name).map(|key| self.fleet(*key))
    }

    pub(crate) fn server(&self, key: ServerKey) -> &Arc<Server> {
        &self.servers[&key]
    }

    pub(crate) fn find_server(&self, key: ServerKey) -> Option<&Arc<Server>> {
        self.servers.get(&key)
    }

    /// A launched server, or each registration under this id.
    pub fn servers_named(&self, id: &str) -> impl Iterator<Item = &Arc<Server>> + use<'_> {
        self.index
            .server_ids
            .get(id)
            .into_iter()
            .flat_map(|keys| keys.iter())
            .map(|key| self.server(*key))
    }

    pub(crate) fn launched(&self, key: ServerKey) -> &Launched {
        self.server(key).launched().expect("only launched servers belong to fleets")
    }

    pub(crate) fn session(&self, key: SessionKey) -> &Arc<Session> {
        &self.sessions[&key]
    }

    pub fn live_session(&self, id: &str) -> Option<&Arc<Session>> {
        self.index.session_ids.get(id).map(|key| self.session(*key))
    }

    /// A live session, or one from [`Core::recall`] whose retention has not ended.
    pub(crate) fn known_session(&self, id: &str) -> Option<&Arc<Session>> {
        self.live_session(id).or_else(|| self.finished.get(id).filter(|it| self.retains(it)))
    }

    /// The store may hold a finished session for a little longer than this says.
    pub fn retains(&self, session: &Session) -> bool {
        session.ended_at.is_none_or(|ended_at| self.now < ended_at + self.settings.retention)
    }

    /// Oldest first.
    pub(crate) fn sessions_on(&self, server: ServerKey) -> impl Iterator<Item = &Arc<Session>> {
        self.index.occupancy(server).sessions.iter().map(|key| self.session(*key))
    }

    pub(crate) fn write(&mut self, record: Record) {
        if let Record::Session(session) = &record
            && session.ended_at.is_some()
        {
            self.finished.insert(session.id.clone(), session.clone());
        }
        let live = record.ended_at().is_none().then(|| record.clone());
        let before = self.set(record.key(), live);
        self.note(record.key(), before, Some(record));
    }

    pub(crate) fn erase(&mut self, key: RecordKey) {
        let before = self.set(key, None);
        self.note(key, before, None);
    }

    fn note(&mut self, key: RecordKey, before: Option<Record>, after: Option<Record>) {
        self.journal.entry(key).or_insert(JournalEntry { before, after: None }).after = after;
    }

    pub(crate) fn edit_node(&mut self, key: NodeKey, edit: impl FnOnce(&mut Node)) {
        if let Some(node) = edited(self.node(key), edit) {
            self.write(Record::Node(node));
        }
    }

    pub(crate) fn edit_fleet(&mut self, key: FleetKey, edit: impl FnOnce(&mut Fleet)) {
        if let Some(fleet) = edited(self.fleet(key), edit) {
            self.write(Record::Fleet(fleet));
        }
    }

    pub(crate) fn edit_server(&mut self, key: ServerKey, edit: impl FnOnce(&mut Server)) {
        if let Some(server) = edited(self.server(key), edit) {
            self.write(Record::Server(server));
        }
    }

    /// Does nothing to a registered server.
    pub(crate) fn edit_launched(&mut self, key: ServerKey, edit: impl FnOnce(&mut Launched)) {
        if self.server(key).launched().is_some() {
            self.edit_server(key, |server| {
                if let Origin::Launched(launched) = &mut server.origin {
                    edit(launched);
                }
            });
        }
    }

    pub(crate) fn edit_registration(
        &mut self,
        key: ServerKey,
        edit: impl FnOnce(&mut Registration),
    ) {
        self.edit_server(key, |server| {
            if let Origin::Registered(registration) = &mut server.origin {
                edit(registration);
            }
        });
    }

    pub(crate) fn edit_session(&mut self, key: SessionKey, edit: impl FnOnce(&mut Session)) {
        if let Some(session) = edited(self.session(key), edit) {
            self.write(Record::Session(session));
        }
    }

    pub(crate) fn event(
        &mut self,
        subject: Subject,
        kind: EventKind,
        message: impl Into<String>,
    ) -> &mut Event {
        let session = match subject {
            Subject::Session(key) => Some(self.session(key)),
            _ => None,
        };
        let server = match subject {
            Subject::Server(key) => Some(key),
            _ => session.and_then(|session| session.server()),
        };
        let server = server.map(|key| self.server(key));
        let fleet = match (subject, session.map(|session| session.place)) {
            (Subject::Fleet(key), _) | (_, Some(SessionPlace::Promised(key))) => Some(key),
            _ => server.and_then(|server| Some(server.launched()?.fleet)),
        };
        let fleet = fleet.map(|key| self.fleet(key).spec.name.clone());
        let server_id = server.map(|server| server.id.clone());
        let session_id = session.map(|session| session.id.clone());
        let key = self.next_key();
        let (at, message, by) = (self.now, message.into(), self.acting_admin());
        let (reason_code, took, address) = (None, None, None);
        self.events.push_mut(Event {
            key,
            at,
            kind,
            message,
            fleet,
            server_id,
            session_id,
            by,
            reason_code,
            took,
            address,
        })
    }
}

/// The edited record, if the edit changed it.
fn edited<T: Clone + PartialEq>(record: &Arc<T>, edit: impl FnOnce(&mut T)) -> Option<Arc<T>> {
    let mut copy = T::clone(record);
    edit(&mut copy);
    (copy != **record).then(|| Arc::new(copy))
}
