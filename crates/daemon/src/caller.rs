//! Who is calling. A credential or the process tree identifies a worker. The user and hosts must prove that they are
//! outside every sandbox.

use std::path::PathBuf;

use crew_api::hubs::Hubs;
use crew_api::{Error, Origin};
use crew_core::admission::Caller;
use crew_core::{Access, Environment, Record, Refusal};

use crate::daemon::{Daemon, Live};
use crate::store::JobScope;

pub(crate) struct Identity {
    pub(crate) origin: Origin,
    kind: Kind,
}

enum Kind {
    Person,
    Host {
        project: PathBuf,
    },
    Worker {
        job: Box<Record>,
        ceiling: Access,
        environment: Environment,
    },
    /// Inside some worker, or untraceable.
    Unidentified,
    /// Below no runner, and without a valid proof.
    Unproven {
        state_directory: PathBuf,
    },
}

impl Daemon {
    pub(crate) fn identify(&self, pid: Option<u32>, origin: Origin) -> Identity {
        let kind = self.kind_of(pid, &origin);
        Identity { origin, kind }
    }

    fn kind_of(&self, pid: Option<u32>, origin: &Origin) -> Kind {
        let has_proof = crew_api::proof::consume_proof(&self.home, origin);
        let live = self.live.borrow();
        let worker = |live: &Live, ceiling| Kind::Worker {
            job: Box::new(live.record.clone()),
            ceiling,
            environment: live.claim.environment.clone(),
        };
        if let Some(own) = live.values().find(|live| Some(&live.claim.credential) == origin.credential.as_ref()) {
            return worker(own, own.record.plan.access);
        }
        // A caller whose parents cannot be traced might be anyone.
        let Some(lineage) = pid.and_then(crew_platform::lineage).filter(|_| origin.credential.is_none()) else {
            return Kind::Unidentified;
        };
        let runner = lineage.iter().find_map(|pid| self.pool.by_pid(*pid));
        let hub = if runner.is_some() { None } else { Hubs::of(&self.home).among(&lineage) };
        let is_around = |live: &&Live| match &runner {
            Some(runner) => std::rc::Rc::ptr_eq(&live.runner, runner),
            None => hub.is_some() && live.record.progress.hub == hub,
        };
        let jobs: Vec<_> = live.values().filter(is_around).collect();
        let named =
            |live: &&&Live| live.record.progress.session.as_ref().is_some_and(|id| origin.vendor_sessions.contains(id));
        match (jobs.as_slice(), jobs.iter().find(named)) {
            // A shared runtime may still hold a command of a job that has ended, so there, being alone shows nothing.
            ([only], _) if runner.as_ref().is_some_and(|runner| !runner.is_shared()) => {
                worker(only, only.record.plan.access)
            }
            // Session ids are no secret, so one of them proves no more than the least of the jobs in the runtime.
            (_, Some(own)) => {
                worker(own, jobs.iter().map(|live| live.record.plan.access).min().unwrap_or(Access::ReadOnly))
            }
            _ if runner.is_some() => Kind::Unidentified,
            _ if !has_proof => Kind::Unproven { state_directory: self.home.state() },
            _ if origin.by_person => Kind::Person,
            _ => Kind::Host {
                project: crew_platform::real_path(origin.reach.as_ref().map_or(&origin.folder, |reach| &reach.root)),
            },
        }
    }
}

impl Identity {
    pub(crate) fn caller(&self) -> Caller<'_> {
        match &self.kind {
            Kind::Person => Caller::Person,
            Kind::Host { project } => {
                Caller::Host { project, ceiling: self.origin.reach.as_ref().map_or(Access::Full, |reach| reach.access) }
            }
            Kind::Worker { job, ceiling, .. } => Caller::Worker { job, ceiling: *ceiling },
            Kind::Unidentified | Kind::Unproven { .. } => Caller::Unidentified,
        }
    }

    /// The jobs that the caller may read. Fails for a caller that is not identified.
    pub(crate) fn get_read_scope(&self) -> Result<JobScope<'_>, Refusal> {
        match &self.kind {
            Kind::Person | Kind::Host { .. } => Ok(JobScope::All),
            Kind::Worker { job, .. } => Ok(JobScope::Subtree { conversation: job.conversation() }),
            Kind::Unidentified => Err(Refusal::unidentified()),
            Kind::Unproven { state_directory } => Err(Refusal::access(format!(
                "crew cannot tell which job or user this call comes from: the caller did not prove that it is outside \
                 every sandbox by writing to {}.\n\
                 hint: in an agent's sandbox, use crew's MCP tools, or run the command outside the sandbox\n\
                 hint: after an upgrade of crew, restart the host or the command; for the dashboard, run `crew web`\n\
                 hint: otherwise, check the directory's permissions and free disk space",
                state_directory.display()
            ))),
        }
    }

    pub(crate) fn is_outside_workers(&self) -> bool {
        matches!(self.kind, Kind::Person | Kind::Host { .. })
    }

    /// The host session whose settings apply. A worker is under those of the session that its tree began in.
    pub(crate) fn session(&self) -> Option<&str> {
        self.caller().job().map_or(self.origin.session.as_deref(), |job| job.plan.owner.as_deref())
    }

    /// What a relative `cwd` starts from. A worker's tool server may have been started anywhere.
    pub(crate) fn folder(&self) -> &std::path::Path {
        self.caller().job().filter(|_| !self.origin.by_person).map_or(&self.origin.folder, Record::folder)
    }

    /// The environment for work done on this caller's behalf. A worker's own word for it does not count,
    /// since its PATH would choose the program that is started outside its sandbox.
    pub(crate) fn environment(&self, sent: Environment, daemon: &Daemon) -> Result<Environment, Error> {
        match &self.kind {
            Kind::Worker { environment, .. } => Ok(environment.clone()),
            Kind::Unidentified | Kind::Unproven { .. } => Err(Refusal::unidentified().into()),
            Kind::Person | Kind::Host { .. } => {
                let mut environment = sent.without_session_markers();
                daemon.home.add_keys(&mut environment)?;
                Ok(environment)
            }
        }
    }
}
