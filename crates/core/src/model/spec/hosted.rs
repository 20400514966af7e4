//! The hosting providers' blocks. None of them holds a credential.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::text::check_id;
use crate::model::{Amount, FleetSpec, Invalid, Labels, ProbeKind, Seconds, scalar, text};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Provider {
    GameLift,
    PlayFab,
    Edgegap,
}

impl Provider {
    pub const ALL: [Provider; 3] = [Provider::GameLift, Provider::PlayFab, Provider::Edgegap];

    /// Its block's name, and how its servers' ids start.
    pub fn name(self) -> &'static str {
        match self {
            Provider::GameLift => "gamelift",
            Provider::PlayFab => "playfab",
            Provider::Edgegap => "edgegap",
        }
    }
}

/// What every provider's block can say about reaching it.
#[derive(Clone, Copy)]
pub struct Hosting<'a> {
    pub provider: Provider,
    pub endpoint: Option<&'a str>,
    pub launches_per_second: Option<f64>,
    /// How long a request whose answer was lost may take to show in the provider's listing.
    pub settle: Seconds,
}

/// serde cannot both flatten shared fields in and refuse unknown ones.
macro_rules! block {
    ($name:ident for $provider:ident { $($(#[$meta:meta])* $field:ident: $type:ty,)* }) => {
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(rename_all = "camelCase", deny_unknown_fields, expecting = "a block")]
        pub struct $name {
            $($(#[$meta])* pub $field: $type,)*
            #[serde(default, skip_serializing_if = "Option::is_none")]
            endpoint: Option<String>,
            #[serde(default, deserialize_with = "scalar::optional_decimal", skip_serializing_if = "Option::is_none")]
            launches_per_second: Option<f64>,
            #[serde(default, skip_serializing_if = "Option::is_none")]
            settle_seconds: Option<Seconds>,
        }

        impl $name {
            fn hosting(&self) -> Hosting<'_> {
                Hosting {
                    provider: Provider::$provider,
                    endpoint: self.endpoint.as_deref(),
                    launches_per_second: self.launches_per_second,
                    settle: self.settle_seconds.unwrap_or(Seconds::whole(15)),
                }
            }
        }
    };
}

block!(GameLiftSpec for GameLift {
    /// Not an alias: one that is moved would hide the old fleet's sessions from the listing.
    fleet_id: String,
    /// The fleet's home region.
    region: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    location: Option<String>,
});

block!(PlayFabSpec for PlayFab {
    title_id: String,
    build_id: String,
    region: String,
});

block!(EdgegapSpec for Edgegap {
    application: String,
    version: String,
    #[serde(deserialize_with = "scalar::decimal")]
    latitude: f64,
    #[serde(deserialize_with = "scalar::decimal")]
    longitude: f64,
});

/// PlayFab's limit of 8 KB on a session's cookie, less the ids that go with the metadata.
const MAX_PLAYFAB_METADATA_BYTES: usize = 7000;

impl FleetSpec {
    pub fn hosting(&self) -> Option<Hosting<'_>> {
        let gamelift = self.gamelift.as_deref().map(GameLiftSpec::hosting);
        let playfab = || self.playfab.as_deref().map(PlayFabSpec::hosting);
        gamelift.or_else(playfab).or_else(|| self.edgegap.as_deref().map(EdgegapSpec::hosting))
    }

    /// Its servers are each launched for one session, and never pooled.
    pub fn is_hosted(&self) -> bool {
        self.hosting().is_some()
    }

    /// Checked when a session is asked for, so that it cannot make its fleet look broken.
    pub fn check_metadata(&self, metadata: &Labels) -> Result<(), Invalid> {
        let escaped = |c: char| {
            if c.is_control() { 6 } else { c.len_utf8() + usize::from("\"\\".contains(c)) }
        };
        let texts = metadata.iter().flat_map(|(name, value)| [name, value]);
        let bytes =
            || texts.map(|text| text.chars().map(escaped).sum::<usize>() + 3).sum::<usize>();
        if self.playfab.is_some() && bytes() > MAX_PLAYFAB_METADATA_BYTES {
            let problem = format!(
                "is over the {MAX_PLAYFAB_METADATA_BYTES} bytes that fleet {} can give PlayFab",
                self.name
            );
            return Err(Invalid::new("metadata", problem));
        }
        Ok(())
    }

    pub(super) fn validate_hosting(&self) -> Result<(), Invalid> {
        let Some(hosting) = self.hosting() else { return Ok(()) };
        let (block, usual) = (hosting.provider.name(), FleetSpec::default());
        Invalid::unless(
            self.max_replicas.is_some(),
            "maxReplicas",
            "is required: a hosted server costs money",
        )?;
        let (pooled, theirs) =
            ("a hosted server is launched for one session", "the provider chooses that");
        for (field, is_unused, why) in [
            ("buffer", self.buffer == Amount::Count(0), pooled),
            ("minReplicas", self.min_replicas == 0, pooled),
            ("sessionsPerServer", self.sessions_per_server == 1, pooled),
            ("portRange", self.port_range == usual.port_range, theirs),
            (
                "probe.type",
                self.probe.kind == ProbeKind::Port,
                "the provider's status is the probe",
            ),
            (
                "emptySessionSeconds",
                self.empty_session_seconds.is_none(),
                "nothing counts its players",
            ),
            ("connectUrl", self.connect_url.is_none(), "it serves only AllocateServer"),
            ("node", self.node.is_none(), "any node may drive it"),
            (
                "env",
                self.env.is_empty() || self.edgegap.is_some(),
                "the provider has no way to set it",
            ),
        ] {
            Invalid::unless(is_unused, field, &format!("cannot be used with `{block}`: {why}"))?;
        }
        let rule = "must be an https URL without a user, or an http one on loopback";
        Invalid::unless(
            hosting.endpoint.is_none_or(is_safe_endpoint),
            &format!("{block}.endpoint"),
            rule,
        )?;
        let is_rate =
            hosting.launches_per_second.is_none_or(|rate| (0.01..=10_000.0).contains(&rate));
        Invalid::unless(
            is_rate,
            &format!("{block}.launchesPerSecond"),
            "must be from 0.01 to 10000",
        )?;
        self.validate_provider_fields()
    }

    fn validate_provider_fields(&self) -> Result<(), Invalid> {
        let word = |text: &str, field, example| {
            let is_word = (1..=64).contains(&text.len())
                && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
            Invalid::unless(
                is_word,
                field,
                &format!("must be letters, digits and hyphens, such as {example}"),
            )
        };
        if let Some(it) = &self.gamelift {
            let is_fleet = it.fleet_id.contains("fleet-") && check_id(&it.fleet_id).is_ok();
            Invalid::unless(
                is_fleet,
                "gamelift.fleetId",
                "must be a fleet's id or ARN, and not an alias",
            )?;
            word(&it.region, "gamelift.region", "eu-west-1")?;
            it.location.iter().try_for_each(|it| word(it, "gamelift.location", "us-west-2"))?;
            Invalid::unless(self.max_players.is_some(), "maxPlayers", "is required by GameLift")?;
        }
        if let Some(it) = &self.playfab {
            word(&it.title_id, "playfab.titleId", "A1B2C")?;
            word(&it.region, "playfab.region", "NorthEurope")?;
            let is_guid = it.build_id.split('-').map(str::len).eq([8, 4, 4, 4, 12])
                && it.build_id.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
            Invalid::unless(is_guid, "playfab.buildId", "must be the build's GUID")?;
        }
        if let Some(it) = &self.edgegap {
            check_id(&it.application).map_err(Invalid::at("edgegap.application"))?;
            check_id(&it.version).map_err(Invalid::at("edgegap.version"))?;
            Invalid::unless(
                it.latitude.abs() <= 90.0,
                "edgegap.latitude",
                "must be from -90 to 90",
            )?;
            Invalid::unless(
                it.longitude.abs() <= 180.0,
                "edgegap.longitude",
                "must be from -180 to 180",
            )?;
        }
        Ok(())
    }
}

/// Credentials are sent to it.
fn is_safe_endpoint(url: &str) -> bool {
    let Some((scheme, rest)) = url.split_once("://") else { return false };
    let authority = rest.split('/').next().unwrap_or_default();
    let host = authority
        .rsplit_once(':')
        .filter(|(_, port)| port.parse::<u16>().is_ok())
        .map_or(authority, |it| it.0);
    let Ok(host) = text::parse_host(host) else { return false };
    let is_local =
        host == "localhost" || host.parse::<std::net::IpAddr>().is_ok_and(|it| it.is_loopback());
    (scheme == "https" || scheme == "http" && is_local)
        && url.chars().all(|c| c.is_ascii_graphic() && !"?#".contains(c))
}
