//! Reads the live records of an earlier format as today's. Both stores and their backups use it.
//!
//! Format 1 had one record for a site and its host, and kept fleets as users write them. Finished sessions,
//! gone servers and events are read as they are.

use std::collections::BTreeMap;

use matchyard_core::model::{Batch, FleetSpec, Record};
use serde_json::{Value, json};

use crate::StoreError;
use crate::error::During;
use crate::rows::decode;

/// Of both stores, and of a backup.
pub(crate) const FORMAT: u32 = 2;
const STEP: &str = "migrate a record of format 1";

pub(crate) struct Migration {
    from: u32,
    /// These refer to each other, and may come in any order.
    held: Vec<Value>,
}

impl Migration {
    pub fn from_format(from: u32) -> Migration {
        Migration { from, held: Vec::new() }
    }

    /// `None` for a record whose form has changed, which [`Migration::finish`] gives instead.
    pub fn read(&mut self, text: &str) -> Result<Option<Record>, StoreError> {
        if self.from < FORMAT {
            let record: Value = decode(text)?;
            let launched = &record["server"]["origin"]["launched"];
            if ["ledger", "node", "lease", "fleet"].iter().any(|kind| record[kind].is_object())
                || (launched.is_object() && launched["goneAt"].is_null())
            {
                self.held.push(record);
                return Ok(None);
            }
        }
        decode(text).map(Some)
    }

    /// The records that were held back, and the new ones that they give rise to.
    pub fn finish(&self) -> Result<Batch, StoreError> {
        let of_kind = |kind| self.held.iter().filter_map(move |record| record.get(kind));
        let Some(mut ledger) = of_kind("ledger").next().cloned() else {
            return Ok(Batch::default());
        };
        let last_key = ledger["lastKey"].as_u64().ok_or("it has no last key").during(STEP)?;
        let mut output = Output { records: Vec::new(), last_key, hosts: BTreeMap::new() };
        of_kind("node").try_for_each(|node| output.add_site(node))?;
        of_kind("lease").for_each(|lease| output.add("lease", with_site(lease)));
        of_kind("fleet").for_each(|fleet| output.add_fleet(fleet));
        of_kind("server").for_each(|server| output.add_server(server));
        ledger["lastKey"] = output.last_key.into();
        output.add("ledger", ledger);
        let records = output.records.iter().map(|record| decode::<Record>(&record.to_string()));
        let changes = records.map(|record| record.map(|it| (it.key(), Some(it))));
        Ok(Batch { changes: changes.collect::<Result<_, _>>()?, ..Batch::default() })
    }

    /// As [`Migration::finish`], without their keys.
    pub fn finish_records(&self) -> Result<impl Iterator<Item = Record>, StoreError> {
        Ok(self.finish()?.changes.into_iter().filter_map(|(_, record)| record))
    }
}

struct Output {
    records: Vec<Value>,
    last_key: u64,
    /// Each host's name, by its site and by the address that its servers named, if they did.
    hosts: BTreeMap<(Option<u64>, Option<String>), Value>,
}

impl Output {
    fn add(&mut self, kind: &str, record: Value) {
        self.records.push(json!({ kind: record }));
    }

    /// For a record that format 1 did not have.
    fn add_new(&mut self, kind: &str, mut record: Value) {
        self.last_key += 1;
        record["key"] = self.last_key.into();
        self.add(kind, record);
    }

    fn add_host(&mut self, site: &Value, name: &Value, address: &Value, set_aside: &Value) {
        let host = json!({ "site": site, "name": name, "address": address, "setAside": set_aside, "cordoned": false });
        self.add_new("host", host);
    }

    fn add_site(&mut self, node: &Value) -> Result<(), StoreError> {
        let (mut site, config) = (node.clone(), &node["config"]);
        let is_provider = node["kind"].is_object();
        site["config"]["kind"] = if is_provider { "provider".into() } else { node["kind"].clone() };
        let fleets: BTreeMap<String, FleetSpec> = decode(&node["fileFleets"].to_string())?;
        let hashes = BTreeMap::from_iter(fleets.iter().map(|(name, spec)| (name, spec.hash())));
        site["node"] = json!({ "home": config["home"], "fileHashes": hashes });
        self.add("site", site);
        if node["kind"] == "machine" {
            self.hosts.insert((node["key"].as_u64(), None), config["name"].clone());
            self.add_host(
                &node["key"],
                &config["name"],
                &config["publicAddress"],
                &node["setAside"],
            );
        }
        Ok(())
    }

    fn add_fleet(&mut self, fleet: &Value) {
        // The policy and the revision each take their own fields from the spec.
        let (mut new, spec) = (with_site(fleet), &fleet["spec"]);
        (new["policy"], new["current"]) = (spec.clone(), spec.clone());
        self.add("fleet", new);
        for (number, old) in fleet["outdated"].as_object().into_iter().flatten() {
            let number = number.parse::<u32>().ok();
            let past = json!({ "fleet": fleet["key"], "number": number, "replacedAt": old["at"], "revision": old["spec"] });
            self.add_new("revision", past);
        }
    }

    fn add_server(&mut self, server: &Value) {
        let mut launched = with_site(&server["origin"]["launched"]);
        let address = launched["host"].take();
        let place = (launched["site"].as_u64(), address.as_str().map(String::from));
        if address.is_string() && self.hosts.insert(place.clone(), address.clone()).is_none() {
            self.add_host(&launched["site"], &address, &address, &json!({}));
        }
        launched["host"] = self.hosts.get(&place).cloned().into();
        let mut server = server.clone();
        server["origin"]["launched"] = launched;
        self.add("server", server);
    }
}

fn with_site(record: &Value) -> Value {
    let mut record = record.clone();
    record["site"] = record.as_object_mut().and_then(|fields| fields.remove("node")).into();
    record
}
