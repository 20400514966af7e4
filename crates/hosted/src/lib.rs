//! Servers from hosting providers. Each provider is one file of API calls; retries, rate limits,
//! credentials and finding a server again are shared.
//!
//! This crate is internal to Matchyard and has no stable API.

mod account;
mod api;
mod backend;
mod edgegap;
#[cfg(feature = "gamelift")]
mod gamelift;
mod http;
mod limiter;
mod playfab;
mod provider;
mod provider_token;
mod secrets;
mod server;
mod validate;

pub use self::backend::HostedBackend;
pub use self::provider::Provider;
pub use self::secrets::Variables;
