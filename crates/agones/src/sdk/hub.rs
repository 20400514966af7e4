//! What the SDK server knows, and the calls that it keeps for the node.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use matchyard_core::model::sdk::{
    Call, EditError, GameServerSnapshot, GameServerState, MAX_LINE_BYTES, NumberedCall, SdkMetadata,
};
use tokio::sync::{Notify, watch};
use tonic::Status;

const MAX_KEPT_CALLS: usize = 10_000;
const MAX_KEPT_BYTES: usize = MAX_LINE_BYTES / 4;
/// A call returns once the node has it, so that what the game does next can count on it; but a node
/// that is slow must not stall a game.
const COMMIT_PATIENCE: Duration = Duration::from_millis(250);

#[derive(Default)]
pub(super) struct SdkHub {
    pub state: watch::Sender<State>,
    pub pinged: Notify,
}

#[derive(Default)]
pub(super) struct State {
    /// `None` until a node has been heard from.
    pub snapshot: Option<Arc<GameServerSnapshot>>,
    /// The snapshot's, with the kept calls applied.
    pub metadata: SdkMetadata,
    /// Each with its size.
    kept: VecDeque<(NumberedCall, usize)>,
    kept_bytes: usize,
    pub last_number: u64,
    /// Shutdown or Unhealthy, which need no node's word.
    ending: Option<GameServerState>,
    /// Counts the node's connections. Only the latest is listened to.
    pub connection: u64,
    pub is_linked: bool,
}

pub(super) fn status_of(error: EditError) -> Status {
    match error {
        EditError::NotFound(message) => Status::not_found(message),
        EditError::OutOfRange(message) => Status::out_of_range(message),
        EditError::AlreadyExists(message) => Status::already_exists(message),
        EditError::TooLarge => Status::out_of_range(error.to_string()),
    }
}

impl State {
    pub fn stage(&self) -> GameServerState {
        self.ending
            .or(self.snapshot.as_ref().map(|it| it.stage))
            .unwrap_or(GameServerState::Scheduled)
    }

    pub fn is_ending(&self) -> bool {
        matches!(self.stage(), GameServerState::Shutdown | GameServerState::Unhealthy)
    }

    pub fn calls_after(&self, number: u64) -> Vec<NumberedCall> {
        self.kept.iter().map(|(call, _)| call).filter(|it| it.number > number).cloned().collect()
    }

    pub fn show(&mut self, snapshot: Arc<GameServerSnapshot>) {
        let heard = snapshot.state.heard;
        while let Some((_, bytes)) = self.kept.pop_front_if(|(call, _)| call.number <= heard) {
            self.kept_bytes -= bytes;
        }
        self.last_number = self.last_number.max(heard);
        self.metadata = SdkMetadata::clone(&snapshot.state.metadata);
        for (NumberedCall { call, .. }, _) in &self.kept {
            if let Call::Edit(edit) = call {
                self.metadata.apply(edit);
            }
        }
        self.snapshot = Some(snapshot);
    }

    fn keep(&mut self, call: Call) -> Result<(), Status> {
        let bytes = serde_json::to_vec(&call).map_or(0, |it| it.len());
        let is_full = self.kept.len() >= MAX_KEPT_CALLS || self.kept_bytes + bytes > MAX_KEPT_BYTES;
        match &call {
            // The node hears nothing more of a server that is ending.
            Call::Edit(edit) if self.is_ending() => {
                return self
                    .metadata
                    .edited(edit)
                    .map(|metadata| self.metadata = metadata)
                    .map_err(status_of);
            }
            _ if self.is_ending() => return Ok(()),
            Call::Shutdown => self.ending = Some(GameServerState::Shutdown),
            Call::Unhealthy => self.ending = Some(GameServerState::Unhealthy),
            _ if is_full => {
                return Err(Status::unavailable(
                    "the node is away, and no more calls can be kept for it",
                ));
            }
            Call::Edit(edit) => self.metadata = self.metadata.edited(edit).map_err(status_of)?,
            _ => {}
        }
        self.last_number += 1;
        let turn = self.snapshot.as_ref().map_or(0, |it| it.state.turn);
        self.kept.push_back((NumberedCall { number: self.last_number, turn, call }, bytes));
        self.kept_bytes += bytes;
        Ok(())
    }
}

impl SdkHub {
    /// Until then there is nothing to show, and no number to give a call.
    pub async fn introduced(&self) {
        let _ = self.state.subscribe().wait_for(|state| state.snapshot.is_some()).await;
    }

    /// `reply` sees the metadata before the call and after it.
    pub async fn make<T>(
        &self,
        call: Call,
        reply: impl FnOnce(&SdkMetadata, &SdkMetadata) -> T,
    ) -> Result<T, Status> {
        let mut made = Err(Status::internal("the call was not looked at"));
        self.state.send_if_modified(|state| {
            let before = state.metadata.clone();
            made = state.keep(call).map(|()| (state.last_number, reply(&before, &state.metadata)));
            made.is_ok()
        });
        let (number, reply) = made?;
        let is_settled = |state: &State| {
            let is_heard = |it: &Arc<GameServerSnapshot>| {
                it.state.heard >= number || it.stage == GameServerState::Shutdown
            };
            !state.is_linked || state.snapshot.as_ref().is_some_and(is_heard)
        };
        let _ = tokio::time::timeout(COMMIT_PATIENCE, self.state.subscribe().wait_for(is_settled))
            .await;
        Ok(reply)
    }
}
