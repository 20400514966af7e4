//! The load generator behind `matchyard bench`.
//!
//! This crate is internal to Matchyard and has no stable API. Its entry points box their futures, so
//! that they are compiled here, where they are optimized.

pub mod limits;
mod load;
mod report;
mod servers;
pub mod tokens;
mod wire;

pub use self::load::{Door, Load};
pub use self::report::Report;
pub use self::servers::Servers;
pub use self::wire::Target;

type Work<'a, T> = futures_util::future::LocalBoxFuture<'a, T>;
