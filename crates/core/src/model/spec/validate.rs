//! Refuses a fleet that could not work, naming the field.

use std::collections::BTreeSet;

use crate::model::text::{check_id, check_labels, is_dns_label};

use super::variables;
use crate::model::{Amount, FleetSpec, Launch, ProbeKind, Seconds, ServerPaths, expand};

const MAX_PORTS: usize = 32;
const MAX_COUNT: u32 = 1_000_000;
const MAX_LIST_ENTRIES: usize = 1000;
const MAX_URL_BYTES: usize = 2048;
const MIN_PROBE_PERIOD: Seconds = Seconds::from_millis(10);

/// What is wrong with one field of a request or a fleet.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{field}` {problem}")]
pub struct Invalid {
    /// A path such as `portRange.start` or `ports.1.name`.
    pub field: String,
    /// The rest of a sentence that starts with the field.
    pub problem: String,
}

impl Invalid {
    pub fn new(field: impl Into<String>, problem: impl Into<String>) -> Invalid {
        Invalid { field: field.into(), problem: problem.into() }
    }

    pub fn at(field: &str) -> impl FnOnce(String) -> Invalid {
        move |problem| Invalid::new(field, problem)
    }

    pub fn unless(fine: bool, field: &str, problem: &str) -> Result<(), Invalid> {
        if fine { Ok(()) } else { Err(Invalid::new(field, problem)) }
    }
}

/// In YAML's braces, `a:b` is one name with no value, and so is the 5 of `a: 1,5`.
fn check_pair(map: &str, name: &str, value: &str) -> Result<(), Invalid> {
    let is_slip =
        value.is_empty() && (name.contains(':') || name.starts_with(|c: char| c.is_ascii_digit()));
    let hint = "has no value; put a space after each colon, and quote a value that has a comma";
    Invalid::unless(!is_slip, &format!("{map}.{name}"), hint)
}

fn check_words(field: &str, words: &[String]) -> Result<(), Invalid> {
    let long = format!("has more than {MAX_LIST_ENTRIES} words");
    Invalid::unless(words.len() <= MAX_LIST_ENTRIES, field, &long)?;
    Invalid::unless(
        words.iter().all(|word| !word.contains('\0')),
        field,
        "must not contain a NUL character",
    )
}

impl FleetSpec {
    pub fn validate(&self) -> Result<(), Invalid> {
        self.validate_names()?;
        self.validate_ports()?;
        self.validate_backend()?;
        self.validate_hosting()?;
        self.validate_env()?;
        self.validate_probe()?;
        self.validate_sdk()?;
        self.validate_counts()?;
        self.validate_durations()?;
        self.validate_connect_url()
    }

    /// For a fleet from a file or the admin API.
    pub fn validate_as_written(&self) -> Result<(), Invalid> {
        let managed =
            "is a GSDeployment's: change that resource with kubectl, and its fleet follows";
        Invalid::unless(!self.name.contains('/'), "name", managed)?;
        let door = "cannot be set here: Kubernetes fleets are GSDeployments";
        Invalid::unless(self.kubernetes.is_none(), "kubernetes", door)?;
        self.validate()
    }

    fn validate_names(&self) -> Result<(), Invalid> {
        Invalid::unless(!self.name.is_empty(), "name", "is required")?;
        let rule = "must be a DNS label: up to 63 lower-case letters, digits and inner hyphens";
        // Kubernetes has checked its own names.
        Invalid::unless(self.kubernetes.is_some() || is_dns_label(&self.name), "name", rule)?;
        for (field, value) in
            [("buildId", &self.build_id), ("region", &self.region), ("node", &self.node)]
        {
            value.as_deref().map_or(Ok(()), check_id).map_err(Invalid::at(field))?;
        }
        self.labels.iter().try_for_each(|(key, value)| check_pair("labels", key, value))?;
        check_labels(&self.labels).map_err(Invalid::at("labels"))
    }

    fn validate_ports(&self) -> Result<(), Invalid> {
        let range = self.port_range;
        Invalid::unless(range.start > 0, "portRange.start", "must be from 1 to 65535")?;
        let reversed = format!("is below `portRange.start` ({})", range.start);
        Invalid::unless(range.start <= range.end, "portRange.end", &reversed)?;
        let count = format!("must list from 1 to {MAX_PORTS} ports");
        Invalid::unless((1..=MAX_PORTS).contains(&self.ports.len()), "ports", &count)?;
        let mut seen = BTreeSet::new();
        for (index, port) in self.ports.iter().enumerate() {
            let field = format!("ports.{index}.name");
            let well_formed = port.name.len() <= 63
                && port.name.starts_with(|c: char| c.is_ascii_alphabetic())
                && port.name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_');
            let rule = "must be a letter, then up to 62 letters, digits, hyphens or underscores";
            Invalid::unless(well_formed, &field, rule)?;
            let variable = variables::port_variable(&port.name);
            Invalid::unless(!variable.starts_with("MATCHYARD_"), &field, "is reserved")?;
            Invalid::unless(seen.insert(variable), &field, "is used by another port")?;
        }
        let small = format!("is too small for the {} ports of one server", self.ports.len());
        Invalid::unless(self.servers_in_port_range() > 0, "portRange", &small)
    }

    fn validate_backend(&self) -> Result<(), Invalid> {
        let blocks = [
            ("kubernetes", self.kubernetes.is_some()),
            ("process", self.process.is_some()),
            ("docker", self.docker.is_some()),
            ("gamelift", self.gamelift.is_some()),
            ("playfab", self.playfab.is_some()),
            ("edgegap", self.edgegap.is_some()),
        ];
        let mut given = blocks.into_iter().filter(|(_, is_given)| *is_given).map(|(name, _)| name);
        let missing = "is required, as `process: {command: [./server]}`; or else `docker`, `gamelift`, `playfab` or `edgegap`";
        let block = given.next().ok_or_else(|| Invalid::new("process", missing))?;
        if let Some(second) = given.next() {
            return Err(Invalid::new(
                second,
                format!("cannot be used with `{block}`: a fleet has one back end"),
            ));
        }
        let mapped: Vec<_> = self.ports.iter().filter_map(|port| port.container_port).collect();
        let has_container = matches!(block, "kubernetes" | "docker");
        let problem = format!("cannot have a `containerPort` with `{block}`");
        Invalid::unless(has_container || mapped.is_empty(), "ports", &problem)?;
        Invalid::unless(
            !mapped.contains(&0),
            "ports",
            "must have each `containerPort` from 1 to 65535",
        )?;
        if let Some(docker) = &self.docker {
            docker.validate()?;
            check_words("docker.entrypoint", docker.entrypoint.as_deref().unwrap_or_default())?;
            check_words("docker.command", docker.command.as_deref().unwrap_or_default())?;
        }
        self.validate_process()
    }

    fn validate_process(&self) -> Result<(), Invalid> {
        let Some(process) = &self.process else { return Ok(()) };
        let has_program = process.command.first().is_some_and(|program| !program.is_empty());
        Invalid::unless(has_program, "process.command", "must start with the program to run")?;
        for (field, path) in [
            ("process.command", process.command.first()),
            ("process.workingDir", process.working_dir.as_ref()),
        ] {
            let rule = "starts with `~`, which only a shell expands; write the whole path";
            Invalid::unless(!path.is_some_and(|path| path.starts_with("~/")), field, rule)?;
        }
        check_words("process.command", &process.command)?;
        let usable = process.working_dir.as_ref().is_none_or(|dir| !dir.contains('\0'));
        Invalid::unless(usable, "process.workingDir", "must not contain a NUL character")?;
        process.user.as_deref().map_or(Ok(()), check_id).map_err(Invalid::at("process.user"))
    }

    fn validate_env(&self) -> Result<(), Invalid> {
        let long = format!("has more than {MAX_LIST_ENTRIES} variables");
        Invalid::unless(self.env.len() <= MAX_LIST_ENTRIES, "env", &long)?;
        for (name, value) in &self.env {
            check_pair("env", name, value)?;
            let field = format!("env.{name}");
            let odd = |c: char| c == '=' || c.is_control() || c.is_whitespace();
            let rule = "is not a variable's name: it must not be empty, or contain `=` or spaces";
            Invalid::unless(!name.is_empty() && !name.contains(odd), &field, rule)?;
            let reserved = "is reserved: names that start with MATCHYARD_ are set by Matchyard";
            Invalid::unless(!name.starts_with("MATCHYARD_"), &field, reserved)?;
            let is_port = name == "GAME_PORT"
                || self.ports.iter().any(|port| variables::port_variable(&port.name) == *name);
            Invalid::unless(
                !is_port,
                &field,
                "is set by Matchyard; choose ports with `portRange`",
            )?;
            Invalid::unless(!value.contains('\0'), &field, "must not contain a NUL character")?;
        }
        let ports = vec![self.port_range.end; self.ports.len()];
        let trial = Launch::new(self.name.as_str().into(), self.clone().into(), ports);
        trial.invocation(&ServerPaths::default()).map(drop)
    }

    fn validate_probe(&self) -> Result<(), Invalid> {
        let probe = &self.probe;
        if let Some(path) = &probe.path {
            let http = probe.kind == ProbeKind::Http;
            Invalid::unless(http, "probe.path", "is only for `type: http`")?;
            let plain = path.starts_with('/')
                && path.len() <= MAX_URL_BYTES
                && path.chars().all(|c| c.is_ascii_graphic());
            let rule = "must start with `/`, with spaces and accents percent-encoded";
            Invalid::unless(plain, "probe.path", rule)?;
        }
        let known = probe.port.as_ref().is_none_or(|name| self.port_index(name).is_some());
        Invalid::unless(known, "probe.port", "must be the name of one of `ports`")?;
        let short = format!("must be at least {MIN_PROBE_PERIOD}");
        Invalid::unless(probe.period_seconds >= MIN_PROBE_PERIOD, "probe.periodSeconds", &short)?;
        Invalid::unless(
            probe.counts_players() || self.empty_session_seconds.is_none(),
            "emptySessionSeconds",
            match probe.is_sdk() {
                true => "needs `probe.players`, or a counter or a list named `players`",
                false => "needs a probe that counts players, and the `port` probe gives no count",
            },
        )
    }

    fn validate_counts(&self) -> Result<(), Invalid> {
        let buffer = self.buffer.rounded_down(0) as u32;
        for (field, value, least) in [
            ("maxPlayers", self.max_players.unwrap_or(1), 1),
            ("sessionsPerServer", self.sessions_per_server, 1),
            ("minReplicas", self.min_replicas, 0),
            ("maxReplicas", self.maximum(), 0),
            ("buffer", buffer, 0),
        ] {
            let rule = format!("must be from {least} to {MAX_COUNT}");
            Invalid::unless((least..=MAX_COUNT).contains(&value), field, &rule)?;
        }
        let threshold = (1..=100).contains(&self.scale_up_threshold_percent);
        Invalid::unless(threshold, "scaleUpThresholdPercent", "must be from 1 to 100")?;
        let endless = "must be below 100%, or no number of servers would be enough";
        Invalid::unless(self.buffer != Amount::Percent(100), "buffer", endless)?;
        let above = format!("is above `maxReplicas` ({})", self.maximum());
        let fits = self.max_replicas.is_none_or(|most| self.min_replicas <= most);
        Invalid::unless(fits, "minReplicas", &above)?;
        let held = self.servers_in_port_range();
        let beyond = format!("is above the {held} servers that `portRange` holds");
        Invalid::unless(self.min_replicas <= held, "minReplicas", &beyond)
    }

    fn validate_durations(&self) -> Result<(), Invalid> {
        let timeout = self.provision_timeout_seconds;
        Invalid::unless(timeout > Seconds::ZERO, "provisionTimeoutSeconds", "must be above 0")?;
        [
            ("emptySessionSeconds", self.empty_session_seconds),
            ("maxSessionSeconds", self.max_session_seconds),
            ("updateStrategy.drainTimeoutSeconds", self.update_strategy.drain_timeout_seconds),
        ]
        .into_iter()
        .try_for_each(|(field, limit)| {
            let rule = "must be above 0; leave it out for no limit";
            Invalid::unless(limit != Some(Seconds::ZERO), field, rule)
        })
    }

    fn validate_connect_url(&self) -> Result<(), Invalid> {
        let Some(template) = &self.connect_url else { return Ok(()) };
        let plain = template.contains("://")
            && template.len() <= MAX_URL_BYTES
            && !template.contains(|c: char| c.is_control() || c.is_whitespace());
        let rule = "must be a URL without spaces, such as wss://eu.example.com/$(GAME_PORT)/";
        Invalid::unless(plain, "connectUrl", rule)?;
        Invalid::unless(
            !template.contains("${"),
            "connectUrl",
            "must write a variable as $(NAME)",
        )?;
        let known = self.url_variable_names();
        let mut unknown = None;
        expand(template, |name| {
            if !known.iter().any(|known| known == name) {
                unknown.get_or_insert(name.to_owned());
            }
            None
        });
        unknown.map_or(Ok(()), |name| {
            let problem = format!("uses $({name}), which is not one of {}", known.join(", "));
            Err(Invalid::new("connectUrl", problem))
        })
    }
}
