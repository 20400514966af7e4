//! The Agones door: a server that matches, now or not at all.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::groups::ANY_GROUP;
use super::{Command, Refusal};
use crate::sdk::{
    GameServerSnapshot, LabelsAndAnnotations, MAX_METADATA_BYTES, MetadataEdit, SESSION_ANNOTATION,
    SdkMetadata,
};
use crate::text::{check_id, quote_some};
use crate::*;

/// Nothing ends the sessions of a server that is allocated again and again, so the oldest give way.
const MAX_SESSIONS_ON_A_SERVER: usize = 100;

#[derive(Clone, Debug, Default)]
pub struct AllocateMatching {
    /// The session's id, under which the request can be repeated.
    pub idempotency_key: Option<Text>,
    /// The same only for the same request.
    pub request_id: Text,
    pub namespace: Option<Text>,
    pub selection: Selection,
    pub marks: LabelsAndAnnotations,
    /// To counters and lists. What goes past a capacity is cut off.
    pub edits: Vec<MetadataEdit>,
}

#[derive(Clone, Debug)]
pub struct Matched {
    pub server: GameServerSnapshot,
    /// Its machine's node, or else its host.
    pub node_name: String,
}

impl Command for AllocateMatching {
    type Reply = Result<Matched, Refusal>;

    fn session_id(&self) -> Option<&str> {
        self.idempotency_key.as_deref()
    }

    fn run(self, core: &mut Core) -> Self::Reply {
        if let Some(id) = &self.idempotency_key {
            check_id(id).map_err(Invalid::at("Idempotency-Key"))?;
            if let Some(earlier) = core.known_session(id) {
                return self.repeat(earlier, core);
            }
        }
        let namespace = self.only_namespace(core)?;
        let Some(server) = core.select(&self.selection, namespace.as_deref()) else {
            let woken = core.fleet_to_wake(&self.selection, namespace.as_deref());
            woken.into_iter().for_each(|fleet| core.expect_group(fleet, ANY_GROUP, 1));
            return Err(Refusal::NoRoom("there is no available GameServer to allocate".into()));
        };
        let metadata = self.applied_to(core.server(server).metadata())?;

        let id = self.idempotency_key.unwrap_or_else(|| core.fresh_id("agones", '-'));
        let mut session = core.new_session_on(server, id);
        (session.request_id, session.metadata) = (self.request_id, self.marks.annotations);
        if core.server(server).sdk().is_none() {
            // The session file is its only way to hear of them.
            session.metadata.extend(self.marks.labels.clone());
        }
        let key = session.key;
        core.stop_expecting(&session.build, ANY_GROUP, server);
        core.seat_at_once(session, server);
        if core.server(server).sdk().is_some() {
            core.edit_sdk(server, |state| state.metadata = Arc::new(metadata));
            core.recount(server, None);
            core.make_way_on(server);
        }
        let mut matched = core.matched(core.session(key), server);
        if core.server(server).sdk().is_none() {
            matched
                .server
                .defaults
                .annotations
                .retain(|key, _| !self.marks.labels.contains_key(key));
            matched.server.defaults.labels.extend(self.marks.labels);
        }
        Ok(matched)
    }
}

impl AllocateMatching {
    fn repeat(&self, earlier: &Session, core: &Core) -> Result<Matched, Refusal> {
        let problem = match earlier.server().filter(|_| earlier.status == SessionStatus::Active) {
            _ if earlier.request_id != self.request_id => "was used for another request",
            Some(server) => return Ok(core.matched(earlier, server)),
            None => "belongs to a session that has ended",
        };
        Err(Refusal::Conflict(format!("the Idempotency-Key {:?} {problem}", earlier.id)))
    }

    fn only_namespace(&self, core: &Core) -> Result<Option<Text>, Invalid> {
        if self.namespace.is_some() {
            return Ok(self.namespace.clone());
        }
        let fleets = self.selection.selectors.iter().flat_map(|it| core.fleets_named_by(it));
        let known: BTreeSet<_> = fleets.filter_map(|it| it.spec.namespace()).collect();
        let several = format!(
            "is required, because several have such fleets: {}",
            quote_some(known.iter().copied())
        );
        Invalid::unless(known.len() < 2, "namespace", &several)?;
        Ok(known.first().copied().map(Text::from))
    }

    fn applied_to(&self, old: &SdkMetadata) -> Result<SdkMetadata, Refusal> {
        let refuse =
            |error: sdk::EditError| Refusal::Invalid(format!("on the selected server, {error}"));
        let mut metadata = old.clone();
        metadata.labels.extend(self.marks.labels.clone());
        metadata.annotations.extend(self.marks.annotations.clone());
        for edit in &self.edits {
            metadata.check_names(edit).map_err(refuse)?;
            metadata.apply(edit);
        }
        if metadata.bytes() > MAX_METADATA_BYTES.max(old.bytes()) {
            Err(refuse(sdk::EditError::TooLarge))
        } else {
            Ok(metadata)
        }
    }
}

impl Core {
    fn make_way_on(&mut self, server: ServerKey) {
        let shared = self.fleet(self.launched(server).fleet).spec.sessions_per_server as usize;
        let sessions = &self.index.occupancy(server).sessions;
        if let Some(&oldest) =
            sessions.first().filter(|_| sessions.len() > MAX_SESSIONS_ON_A_SERVER.max(shared))
        {
            let text =
                format!("its server has been allocated {MAX_SESSIONS_ON_A_SERVER} times since");
            self.end_session(oldest, Reason::new(ReasonCode::Superseded, text));
        }
    }

    fn matched(&self, session: &Session, key: ServerKey) -> Matched {
        let mut server = self.snapshot(self.server(key));
        server.facts.annotations.insert(SESSION_ANNOTATION.into(), session.id.to_string());
        let node =
            self.server(key).launched().map(|it| self.node(it.node)).filter(|it| it.is_machine());
        Matched { node_name: node.map_or(&server.address, |it| &it.config.name).clone(), server }
    }
}
