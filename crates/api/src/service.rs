//! The typed operations. The HTTP routes and an embedding program both call these.

use std::net::IpAddr;
use std::time::Duration;

use matchyard_control::Control;
use matchyard_core::command::{Allocate, AllocateGroup, Deallocate, Deregister, Register};
use matchyard_core::model;
use matchyard_core::model::{Scheme, SessionState, Text};

use crate::wire::{
    Assignment, AssignmentHints, Error, GroupRequest, NamedPort, Registration, ServerRequest,
    Session, SessionStatus,
};

/// The longest that a reply is held.
pub const MAX_WAIT: Duration = Duration::from_secs(60);

pub struct Service {
    /// It bears the caller's token.
    pub control: Control,
    /// For registrations that name none.
    pub region: Text,
}

impl Service {
    /// Without a wait, a new request is REQUESTED even if it has a server already.
    pub async fn allocate_server(
        &self,
        request: ServerRequest,
        wait: Option<Duration>,
    ) -> Result<Session, Error> {
        check_wait(wait)?;
        let id: Text = request.session_id.into();
        let (build, region) = (request.build_id.into(), request.region.into());
        let allocate = Allocate {
            session_id: id.clone(),
            build,
            region,
            namespace: request.namespace.map(Text::from),
            metadata: request.metadata,
        };
        let accepted = self.control.execute(allocate).await??;
        Ok(match wait {
            None if accepted.is_new => requested(&accepted.state.session),
            Some(wait) if !accepted.state.session.status.is_settled() => {
                // It has been accepted, so an error now would hide a session that goes on.
                session(self.control.session(id, wait).await.unwrap_or(accepted.state))
            }
            _ => session(accepted.state),
        })
    }

    pub async fn get_server_options(
        &self,
        id: &str,
        wait: Option<Duration>,
    ) -> Result<Session, Error> {
        check_wait(wait)?;
        Ok(session(self.control.session(id.into(), wait.unwrap_or_default()).await?))
    }

    pub async fn deallocate_server(&self, id: &str) -> Result<SessionStatus, Error> {
        Ok(status(self.control.execute(Deallocate { session_id: id.into() }).await??))
    }

    pub async fn register(
        &self,
        server: Registration,
        caller: Option<IpAddr>,
    ) -> Result<(), Error> {
        let connect_scheme =
            match server.connect_scheme.map(|it| it.trim().to_ascii_lowercase()).as_deref() {
                None => None,
                Some("ws") => Some(Scheme::Ws),
                Some("wss") => Some(Scheme::Wss),
                Some(_) => return Err(Error::invalid("`connectScheme` must be \"ws\" or \"wss\"")),
            };
        let register = Register {
            server_id: server.server_id.into(),
            land_type: server.land_type.into(),
            region: server.region.map_or_else(|| self.region.clone(), Text::from),
            host: server.host,
            port: server.port,
            connect_host: server.connect_host,
            connect_port: server.connect_port,
            connect_scheme,
            caller,
            labels: server.labels,
            max_sessions: server.max_sessions,
            max_players: server.max_players,
            players: server.players,
            draining: server.draining,
        };
        Ok(self.control.register(register).await?)
    }

    pub async fn deregister(&self, server_id: &str) -> Result<(), Error> {
        Ok(self.control.complete(Deregister { server_id: server_id.into() }).await?)
    }

    pub async fn allocate(&self, group: GroupRequest) -> Result<Assignment, Error> {
        let GroupRequest { queue_key, group_id, group_size: size, region, namespace, constraints } =
            group;
        let allocate = AllocateGroup {
            queue_key,
            group_id: group_id.into(),
            size,
            region,
            namespace: namespace.map(Text::from),
            constraints,
        };
        let placed = self
            .control
            .execute(allocate)
            .await?
            .inspect_err(|it| self.control.note_refusal(it))?;
        Ok(Assignment {
            server_id: placed.server_id.to_string(),
            land_id: placed.land_id.to_string(),
            connect_url: placed.connect_url,
            expires_at: placed.expires_at.map(|at| at.to_string()),
            assignment_hints: AssignmentHints {
                region: placed.region.to_string(),
                labels: placed.labels,
            },
        })
    }
}

fn check_wait(wait: Option<Duration>) -> Result<(), Error> {
    if wait > Some(MAX_WAIT) { Err(bad_wait()) } else { Ok(()) }
}

pub(crate) fn bad_wait() -> Error {
    Error::invalid(format!("`wait` must be a number of seconds from 0 to {}", MAX_WAIT.as_secs()))
}

fn requested(session: &model::Session) -> Session {
    Session {
        session_id: session.id.to_string(),
        request_id: session.request_id.to_string(),
        status: SessionStatus::Requested,
        ip_address: None,
        port: None,
        ports: Vec::new(),
        server_id: None,
        reason: None,
        reason_code: None,
        exit_code: None,
    }
}

fn session(SessionState { session, address }: SessionState) -> Session {
    let named = |port: &model::Port| NamedPort {
        name: port.name.clone(),
        port: port.port,
        protocol: port.protocol.name().into(),
    };
    let reason = session.reason.as_ref();
    let code = reason.and_then(|reason| serde_json::to_value(reason.code).ok());
    Session {
        status: status(session.status),
        port: address.as_ref().map(|address| address.port),
        ports: address.iter().flat_map(|address| &address.ports).map(named).collect(),
        ip_address: address.map(|address| address.host),
        // Until then it may still change.
        server_id: session.server_id.as_deref().filter(|_| !session.is_pending()).map(String::from),
        reason: reason.map(|reason| reason.text.clone()),
        reason_code: code.and_then(|code| code.as_str().map(String::from)),
        exit_code: reason.and_then(|reason| reason.exit_code),
        ..requested(&session)
    }
}

fn status(status: model::SessionStatus) -> SessionStatus {
    match status {
        model::SessionStatus::Requested => SessionStatus::Requested,
        model::SessionStatus::Provisioning => SessionStatus::Provisioning,
        model::SessionStatus::Active => SessionStatus::Active,
        model::SessionStatus::Deallocating => SessionStatus::Deallocating,
        model::SessionStatus::Deallocated => SessionStatus::Deallocated,
        model::SessionStatus::Failed => SessionStatus::Failed,
    }
}
