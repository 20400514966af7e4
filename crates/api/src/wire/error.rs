use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use matchyard_control::Error as ControlError;
use matchyard_core::model::Refusal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Why a call failed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error, JsonSchema)]
#[error("{message}")]
#[non_exhaustive]
pub struct Error {
    /// For programs: `INVALID_REQUEST`, `NOT_FOUND`, `CONFLICT`, `PROVISIONING_FAILED` and so on.
    pub code: String,
    /// For people. Its wording may change.
    pub message: String,
    /// Whether the same call may work later. Repeating a call is always safe.
    pub retryable: bool,
}

/// The body of a reply that is no success.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Failure<'a> {
    error: &'a Error,
}

/// Each code, with its HTTP status and whether to retry.
const CODES: [(&str, StatusCode, bool); 14] = [
    ("INVALID_REQUEST", StatusCode::BAD_REQUEST, false),
    ("UNAUTHORIZED", StatusCode::UNAUTHORIZED, false),
    ("FORBIDDEN", StatusCode::FORBIDDEN, false),
    ("NOT_FOUND", StatusCode::NOT_FOUND, false),
    ("METHOD_NOT_ALLOWED", StatusCode::METHOD_NOT_ALLOWED, false),
    ("REQUEST_TIMEOUT", StatusCode::REQUEST_TIMEOUT, true),
    ("CONFLICT", StatusCode::CONFLICT, false),
    ("BODY_TOO_LARGE", StatusCode::PAYLOAD_TOO_LARGE, false),
    ("LIMIT_REACHED", StatusCode::TOO_MANY_REQUESTS, true),
    ("STORE_FAILED", StatusCode::INTERNAL_SERVER_ERROR, true),
    ("INTERNAL_ERROR", StatusCode::INTERNAL_SERVER_ERROR, false),
    ("UNAVAILABLE", StatusCode::SERVICE_UNAVAILABLE, true),
    ("PROVISIONING_FAILED", StatusCode::SERVICE_UNAVAILABLE, true),
    ("START_FAILED", StatusCode::INTERNAL_SERVER_ERROR, false),
];

impl Error {
    #[doc(hidden)]
    pub fn new(code: &str, message: impl Into<String>) -> Error {
        Error { code: code.into(), message: message.into(), retryable: describe(code).1 }
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Error {
        Error::new("INVALID_REQUEST", message)
    }
}

fn describe(code: &str) -> (StatusCode, bool) {
    let known = CODES.iter().find(|(name, ..)| *name == code);
    known.map_or((StatusCode::INTERNAL_SERVER_ERROR, false), |(_, status, retry)| (*status, *retry))
}

#[doc(hidden)]
impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Error {
        let code = match refusal {
            Refusal::Invalid(_) => "INVALID_REQUEST",
            Refusal::Conflict(_) => "CONFLICT",
            Refusal::NotFound(_) => "NOT_FOUND",
            Refusal::LimitReached(_) => "LIMIT_REACHED",
            Refusal::NoRoom(_) => "PROVISIONING_FAILED",
            Refusal::Unauthorized(_) => "UNAUTHORIZED",
            Refusal::Forbidden(_) => "FORBIDDEN",
        };
        Error::new(code, refusal.to_string())
    }
}

#[doc(hidden)]
impl From<ControlError> for Error {
    fn from(error: ControlError) -> Error {
        match error {
            ControlError::Refused(refusal) => refusal.into(),
            ControlError::Store(message) | ControlError::StoreLost(message) => {
                Error::new("STORE_FAILED", message)
            }
            ControlError::Internal => Error::new("INTERNAL_ERROR", error.to_string()),
            ControlError::Unavailable(_) | ControlError::Stopped => {
                Error::new("UNAVAILABLE", error.to_string())
            }
        }
    }
}

/// The reply that Matchyard itself gives for this error.
impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let (status, _) = describe(&self.code);
        let mut response = (status, Json(Failure { error: &self })).into_response();
        let headers = response.headers_mut();
        if self.retryable {
            headers.insert(header::RETRY_AFTER, HeaderValue::from_static("1"));
        }
        if status == StatusCode::UNAUTHORIZED {
            headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        // For the provisioning routes, which put it in their envelope.
        response.extensions_mut().insert(self);
        response
    }
}
