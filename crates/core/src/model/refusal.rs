//! Why a command was not carried out.

use crate::model::Invalid;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    Conflict(String),
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    LimitReached(String),
    #[error("{0}")]
    NoRoom(String),
    #[error("{0}")]
    Unauthorized(String),
    #[error("{0}")]
    Forbidden(String),
}

impl From<Invalid> for Refusal {
    fn from(invalid: Invalid) -> Refusal {
        Refusal::Invalid(invalid.to_string())
    }
}

impl Refusal {
    pub fn no_session(id: &str) -> Refusal {
        Refusal::NotFound(format!("there is no session {id:?}"))
    }

    pub fn no_server(id: &str) -> Refusal {
        Refusal::NotFound(format!("there is no server {id:?}"))
    }

    pub fn no_fleet(name: &str) -> Refusal {
        Refusal::NotFound(format!("there is no fleet {name:?}"))
    }
}
