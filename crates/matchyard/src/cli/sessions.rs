//! `matchyard allocate` and `matchyard deallocate`.

use std::collections::BTreeSet;

use anyhow::bail;
use matchyard_api::MAX_WAIT;
use matchyard_view::{FleetView, ServerView};

use super::connection::Connection;
use super::output;
use super::output::{Format, or_dash};
use crate::shell::key_value;
use crate::shell::printable;
use crate::{Client, ServerRequest, Session, SessionStatus, data_dir};

const SERVERS_SEARCHED: usize = 1000;

#[derive(clap::Args)]
pub(super) struct Allocate {
    /// A fleet's buildId, or a registered server's land type
    build: String,
    /// [default: the one region that offers the build, else local]
    #[arg(long)]
    region: Option<String>,
    /// Needed only if several Kubernetes namespaces offer the build
    #[arg(short, long)]
    namespace: Option<String>,
    /// The session's id. Repeating the command with it takes no second server [default: a random one]
    #[arg(long, value_name = "ID", alias = "session-id", allow_hyphen_values = true)]
    session: Option<String>,
    /// Reaches the server in its session file; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_value)]
    metadata: Vec<(String, String)>,
    #[arg(short, long, default_value = "table")]
    output: Format,
    #[command(flatten)]
    connection: Connection,
}

pub(super) async fn allocate(options: Allocate) -> anyhow::Result<()> {
    let client = options.connection.client()?;
    let id = options.session.unwrap_or(format!("cli-{}", data_dir::random_hex::<6>()?));
    let region = match options.region {
        Some(region) => region,
        None => only_region(&client, &options.build).await.unwrap_or_else(|| "local".into()),
    };
    let mut request = ServerRequest::new(&id, options.build, region);
    request.namespace = options.namespace;
    request.metadata = options.metadata.into_iter().collect();

    let mut session = client.allocate_server(request, std::time::Duration::from_secs(2)).await?;
    if is_in_progress(&session) {
        // So that someone who gives up waiting knows what to deallocate.
        output::remark(format_args!("session {id} is {}; waiting for a server", session.status));
    }
    while is_in_progress(&session) {
        session = client.get_server_options(&id, MAX_WAIT).await?;
    }
    print(&session, options.output)?;
    if session.status != SessionStatus::Active {
        bail!(
            "session {id} is {}: {}\n`matchyard describe session {id}` says more. To try again, use a new id.",
            session.status,
            printable(&or_dash(session.reason))
        );
    }
    Ok(())
}

/// `None` too if this caller may not list fleets.
async fn only_region(client: &Client, build: &str) -> Option<String> {
    let fleets = client.list::<FleetView>("fleets", &[], usize::MAX).await.ok()?;
    let mut regions: BTreeSet<_> =
        fleets.into_iter().filter(|it| it.build_id == build).map(|it| it.region).collect();
    if regions.is_empty() {
        let servers = client.list::<ServerView>("servers", &[], SERVERS_SEARCHED).await.ok()?;
        regions.extend(servers.into_iter().filter(|it| it.build_id == build).map(|it| it.region));
    }
    regions.pop_first().filter(|_| regions.is_empty())
}

#[derive(clap::Args)]
pub(super) struct Deallocate {
    /// A session's id, or an assignment's landId
    session: String,
    #[arg(short, long, default_value = "table")]
    output: Format,
    #[command(flatten)]
    connection: Connection,
}

pub(super) async fn deallocate(options: Deallocate) -> anyhow::Result<()> {
    print(
        &deallocate_and_wait(&options.connection.client()?, &options.session).await?,
        options.output,
    )
}

pub(super) async fn deallocate_and_wait(client: &Client, id: &str) -> anyhow::Result<Session> {
    client.deallocate_server(id).await?;
    loop {
        let session = client.get_server_options(id, MAX_WAIT).await?;
        if !is_in_progress(&session) {
            return Ok(session);
        }
    }
}

fn is_in_progress(session: &Session) -> bool {
    use SessionStatus::{Deallocating, Provisioning, Requested};
    matches!(session.status, Requested | Provisioning | Deallocating)
}

fn print(session: &Session, format: Format) -> anyhow::Result<()> {
    if format == Format::Json {
        return output::print_json(session);
    }
    let address = output::address(session.ip_address.as_deref(), session.port);
    let row = [
        session.session_id.clone(),
        session.status.to_string(),
        address,
        or_dash(session.server_id.as_ref()),
    ];
    output::print_table(["SESSION", "STATUS", "ADDRESS", "SERVER"], [row])
}
