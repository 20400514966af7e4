//! The SDK server's end of its connection to the node.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::serve::{Listener, ListenerExt};
use futures_util::{SinkExt, StreamExt};
use matchyard_core::model::sdk::{MAX_LINE_BYTES, SdkReport, SdkRequest};
use sha2::{Digest, Sha256};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::codec::{Framed, LinesCodec};

use super::NodeDoor;
use super::hub::SdkHub;

/// These three bound what a caller without the secret can cost.
const MAX_STRANGERS: usize = 64;
const MAX_GREETING_BYTES: usize = 1024;
const GREETING_PATIENCE: Duration = Duration::from_secs(2);

pub(super) async fn serve(door: NodeDoor, hub: Arc<SdkHub>) -> io::Result<()> {
    match door {
        NodeDoor::Socket(listener) => {
            listener.set_nonblocking(true)?;
            accept(tokio::net::UnixListener::from_std(listener)?, None, hub).await
        }
        NodeDoor::Network { listener, secret } => {
            listener.set_nonblocking(true)?;
            let listener =
                tokio::net::TcpListener::from_std(listener)?.tap_io(|it| _ = it.set_nodelay(true));
            accept(listener, Some(secret), hub).await
        }
    }
}

async fn accept(
    mut listener: impl Listener,
    secret: Option<String>,
    hub: Arc<SdkHub>,
) -> io::Result<()> {
    let strangers = Arc::new(Semaphore::new(MAX_STRANGERS));
    loop {
        let (stream, _) = listener.accept().await;
        if let Ok(place) = strangers.clone().try_acquire_owned() {
            tokio::spawn(converse(stream, place, secret.clone(), hub.clone()));
        }
    }
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    place: OwnedSemaphorePermit,
    secret: Option<String>,
    hub: Arc<SdkHub>,
) -> Option<()> {
    let mut lines = Framed::new(stream, LinesCodec::new_with_max_length(MAX_GREETING_BYTES));
    let greeting = tokio::time::timeout(GREETING_PATIENCE, lines.next()).await.ok()??.ok()?;
    let greeting: SdkRequest = serde_json::from_str(&greeting).ok()?;
    // Hashes are compared, so that the time taken says nothing of the secret.
    (greeting.secret.map(Sha256::digest) == secret.map(Sha256::digest)).then_some(())?;
    drop(place);
    *lines.codec_mut() = LinesCodec::new_with_max_length(MAX_LINE_BYTES);

    let mut own = 0;
    hub.state.send_modify(|state| {
        own = state.connection + 1;
        (state.connection, state.is_linked) = (own, true);
    });
    exchange(&mut lines, own, &hub).await;
    hub.state.send_modify(|state| state.is_linked &= state.connection != own);
    Some(())
}

/// Returns when the connection fails, or a later one has taken its place.
async fn exchange(
    lines: &mut Framed<impl AsyncRead + AsyncWrite + Unpin, LinesCodec>,
    own: u64,
    hub: &SdkHub,
) -> Option<()> {
    let (mut changes, mut sent) = (hub.state.subscribe(), 0);
    let (mut remembered, mut is_answer) = (hub.state.borrow().snapshot.clone(), true);
    loop {
        let calls = changes.borrow_and_update().calls_after(sent);
        sent = calls.last().map_or(sent, |it| it.number);
        if is_answer || !calls.is_empty() {
            let report = SdkReport { remembered: remembered.take(), calls, is_answer };
            lines.send(serde_json::to_string(&report).ok()?).await.ok()?;
        }
        let line = tokio::select! {
            line = lines.next() => Some(line?.ok()?),
            _ = changes.changed() => None,
        };
        (hub.state.borrow().connection == own).then_some(())?;
        is_answer = line.is_some();
        if let Some(line) = line
            && let Some(snapshot) = serde_json::from_str::<SdkRequest>(&line).ok()?.snapshot
        {
            hub.state.send_modify(|state| state.show(snapshot));
        }
    }
}
