//! Hints of the other nodes' commits, and questions to them.

use std::time::Duration;

use matchyard_core::model::SiteKey;
use tokio::sync::oneshot;
use tokio::sync::oneshot::error::TryRecvError;
use tokio_postgres::types::Type;

use super::link::Link;
use super::{PostgresStore, random};
use crate::{Peers, StoreError};

const RECONNECT_AFTER: Duration = Duration::from_secs(1);

impl Peers for PostgresStore {
    fn listen(&mut self, hint: Box<dyn Fn() + Send>) {
        let (listening, mut stop) = oneshot::channel();
        self.listening = Some(listening);
        let (database, own) = (self.link.database.clone(), self.signature.to_string());
        let listen = move || {
            while stop.try_recv() == Err(TryRecvError::Empty) {
                if let Ok(mut link) = Link::open(&database)
                    && link.run("LISTEN matchyard").is_ok()
                {
                    link.notifications(&mut stop, |sender| {
                        if sender != own {
                            hint();
                        }
                    });
                }
                std::thread::sleep(RECONNECT_AFTER);
            }
        };
        if let Err(error) = std::thread::Builder::new().name("listener".into()).spawn(listen) {
            tracing::warn!("other nodes' commits will be seen late: {error}");
        }
    }

    fn is_far(&self) -> bool {
        self.is_far
    }

    fn foresee(&mut self, ids: &mut dyn Iterator<Item = &str>) {
        self.foreseen = ids.map(String::from).collect();
    }

    fn ask(&mut self, site: SiteKey, question: &str) -> Result<i64, StoreError> {
        let sql = "WITH old AS (DELETE FROM matchyard.questions WHERE asked_at < now() - interval '1 minute')
                   INSERT INTO matchyard.questions (number, node, question) VALUES ($1, $2, $3)";
        let (number, site) = (random()?, site.0 as i64);
        self.first::<i64>(
            sql,
            &[(&number, Type::INT8), (&site, Type::INT8), (&question, Type::TEXT)],
        )?;
        Ok(number)
    }

    fn questions(&mut self, site: SiteKey) -> Result<Vec<(i64, String)>, StoreError> {
        let sql =
            "SELECT number, question FROM matchyard.questions WHERE node = $1 AND answer IS NULL
                   ORDER BY asked_at LIMIT 32";
        self.pairs(sql, &[(&(site.0 as i64), Type::INT8)])
    }

    fn answer(&mut self, question: i64, answer: &[u8]) -> Result<(), StoreError> {
        let sql = "UPDATE matchyard.questions SET answer = $2 WHERE number = $1";
        self.first::<i64>(sql, &[(&question, Type::INT8), (&answer, Type::BYTEA)]).map(drop)
    }

    fn collect(&mut self, question: i64) -> Result<Option<Vec<u8>>, StoreError> {
        let sql = "DELETE FROM matchyard.questions WHERE number = $1 AND answer IS NOT NULL RETURNING answer";
        self.first(sql, &[(&question, Type::INT8)])
    }
}
