//! The DSM door: a session for one client, which may have to wait.

use std::collections::BTreeSet;

use super::{Command, Refusal};
use crate::index::Pool;
use crate::spec::DEFAULT_PROVISION_TIMEOUT;
use crate::text::{check_id, quote_some};
use crate::view::SessionState;
use crate::*;

#[derive(Clone, Debug, Default)]
pub struct Allocate {
    pub session_id: Text,
    pub build: Text,
    pub region: Text,
    pub namespace: Option<Text>,
    pub metadata: Labels,
}

#[derive(Clone, Debug)]
pub struct Accepted {
    /// False when the request repeats an earlier one.
    pub is_new: bool,
    pub state: SessionState,
}

impl Command for Allocate {
    type Reply = Result<Accepted, Refusal>;

    fn session_id(&self) -> Option<&str> {
        Some(&self.session_id)
    }

    fn run(self, core: &mut Core) -> Self::Reply {
        check_id(&self.session_id).map_err(Invalid::at("sessionId"))?;
        check_id(&self.build).map_err(Invalid::at("buildId"))?;
        check_id(&self.region).map_err(Invalid::at("region"))?;
        if let Some(earlier) = core.known_session(&self.session_id) {
            self.check_repeats(earlier)?;
            return Ok(Accepted { is_new: false, state: core.session_state(earlier.clone()) });
        }
        let pool = core.known_pool(&self.build, &self.region)?;
        let namespace = core.choose_namespace([pool], self.namespace.as_deref())?;
        core.fleets_open_to(pool, namespace.as_deref())
            .try_for_each(|it| it.spec.check_metadata(&self.metadata))?;
        let timeouts = core
            .fleets_open_to(pool, namespace.as_deref())
            .map(|it| it.spec.provision_timeout_seconds);
        let timeout = timeouts.max().unwrap_or(DEFAULT_PROVISION_TIMEOUT);
        let limit = core.settings.max_waiting_sessions;
        let request =
            plan::PlacementRequest::any_server(&self.build, &self.region, namespace.as_deref());
        if core.index.waiting_sessions >= limit && !core.has_server_for(request) {
            return Err(Refusal::LimitReached(format!("{limit} sessions are waiting already")));
        }

        let mut session = core.new_session(self.session_id.clone(), self.build, self.region);
        (session.namespace, session.metadata) = (namespace, self.metadata);
        session.timeout_at = core.now + timeout;
        let key = session.key;
        core.write(Record::Session(session.into()));
        core.plan();
        Ok(Accepted { is_new: true, state: core.session_state(core.session(key).clone()) })
    }
}

impl Allocate {
    fn check_repeats(&self, earlier: &Session) -> Result<(), Refusal> {
        let difference = if earlier.build != self.build {
            format!("buildId {:?}", earlier.build)
        } else if earlier.region != self.region {
            format!("region {:?}", earlier.region)
        } else if earlier.is_outside(self.namespace.as_deref()) {
            "another namespace".into()
        } else if earlier.metadata != self.metadata {
            "other metadata".into()
        } else {
            return Ok(());
        };
        Err(Refusal::Conflict(format!(
            "session {:?} already exists, with {difference}",
            earlier.id
        )))
    }
}

impl Core {
    pub(super) fn new_session(&mut self, id: Text, build: Text, region: Text) -> Session {
        let (build, region) = self.index.shared_names(build, region);
        Session {
            key: SessionKey(self.next_key()),
            id,
            request_id: self.fresh_id("dsm-req", '-'),
            build,
            region,
            namespace: None,
            metadata: Labels::new(),
            group: None,
            status: SessionStatus::Requested,
            place: SessionPlace::Queued,
            server_id: None,
            requested_at: self.now,
            timeout_at: self.now,
            activated: None,
            failed_at: None,
            ended_at: None,
            reason: None,
        }
    }

    /// For the build and region that this server runs.
    pub(super) fn new_session_on(&mut self, server: ServerKey, id: Text) -> Session {
        let (build, region, namespace) = match &self.server(server).origin {
            Origin::Registered(it) => {
                (it.details.land_type.clone(), it.details.region.clone(), None)
            }
            Origin::Launched(launched) => {
                let spec = self.spec_of(launched);
                (spec.build().into(), spec.region().into(), spec.namespace().map(Text::from))
            }
        };
        Session { namespace, ..self.new_session(id, build, region) }
    }

    /// The namespace that a request for these pools is served from: the one that it names, or else
    /// the only one. Fleets and servers outside Kubernetes have none, and serve every request.
    pub(super) fn choose_namespace<'a>(
        &self,
        pools: impl IntoIterator<Item = &'a Pool>,
        named: Option<&str>,
    ) -> Result<Option<Text>, Invalid> {
        let fleets = pools.into_iter().flat_map(Pool::fleet_keys);
        let known: BTreeSet<_> =
            fleets.filter_map(|key| self.fleet(key).spec.namespace()).collect();
        let problem = match named {
            None if known.len() < 2 => return Ok(known.first().copied().map(Text::from)),
            Some(name) if known.contains(name) => return Ok(Some(name.into())),
            None => "is required, because several offer this build".into(),
            Some(name) => format!("{name:?} does not offer this build; those that do"),
        };
        Err(Invalid::new("namespace", format!("{problem}: {}", quote_some(known.into_iter()))))
    }

    fn known_pool(&self, build: &str, region: &str) -> Result<&Pool, Invalid> {
        if let Some(pool) = self.index.pool(build, region).filter(|pool| pool.has_source()) {
            return Ok(pool);
        }
        let (field, value, known) = match self.regions_of(build).next() {
            Some(_) => (
                "region",
                region,
                format!("regions of build {build:?}: {}", quote_some(self.regions_of(build))),
            ),
            None => ("buildId", build, format!("builds: {}", self.known_builds())),
        };
        Err(Invalid::new(field, format!("{value:?} is unknown; known {known}")))
    }

    pub(super) fn regions_of(&self, build: &str) -> impl Iterator<Item = &str> + use<'_> {
        let regions = self.index.pools.get(build).into_iter().flatten();
        regions.filter(|(_, pool)| pool.has_source()).map(|(region, _)| &**region)
    }

    pub(super) fn known_builds(&self) -> String {
        let builds = self.index.pools.keys().map(|build| &**build);
        quote_some(builds.filter(|build| self.regions_of(build).next().is_some()))
    }
}

pub struct Deallocate {
    pub session_id: Text,
}

impl Command for Deallocate {
    type Reply = Result<SessionStatus, Refusal>;

    fn session_id(&self) -> Option<&str> {
        Some(&self.session_id)
    }

    fn run(self, core: &mut Core) -> Self::Reply {
        check_id(&self.session_id).map_err(Invalid::at("sessionId"))?;
        let session = core.known_session(&self.session_id);
        let session = session.ok_or_else(|| Refusal::no_session(&self.session_id))?;
        if session.status > SessionStatus::Active {
            return Ok(session.status);
        }
        let reason = Reason::new(ReasonCode::DeallocateRequested, "deallocation was requested");
        core.end_session(session.key, reason);
        Ok(SessionStatus::Deallocating)
    }
}
