//! Who may seat and reach panes. A pane's program is confined only by its own settings, so no worker comes near one.

use super::{Caller, Facts, guards};
use crate::pane::Seat;
use crate::{Access, Hop, Plan, Refusal, RefusalCode, Settings, Target};

/// Whether the caller may have anything to do with panes.
pub fn may_use(caller: Caller, settings: &Settings) -> Result<(), Refusal> {
    match caller {
        Caller::Worker { .. } | Caller::Unidentified => {
            Err(Refusal::access("A worker gets no panes. Do the task yourself."))
        }
        Caller::Host { .. } if !settings.tools => Err(Refusal::new(
            RefusalCode::Disabled,
            "Panes are left to people here. A person can run `crew config set tools true`.",
        )),
        Caller::Person | Caller::Host { .. } => Ok(()),
    }
}

/// A person reaches every pane, and a host those of its own session.
pub fn reaches(caller: Caller, session: Option<&str>, seat: &Seat) -> bool {
    match caller {
        Caller::Person => true,
        Caller::Host { .. } => session.is_some() && seat.owner.as_deref() == session,
        Caller::Worker { .. } | Caller::Unidentified => false,
    }
}

/// Whether the caller may give a pane work. Looking and dismissing stay possible when delegation is off.
pub fn may_delegate(caller: Caller, settings: &Settings) -> Result<(), Refusal> {
    if settings.enabled || matches!(caller, Caller::Person) { Ok(()) } else { Err(Refusal::switched_off()) }
}

/// Whether the session has room for another pane beside `seated`. The command line counts as one session.
pub fn check_room(session: Option<&str>, settings: &Settings, seated: &[&Seat]) -> Result<(), Refusal> {
    let own = seated.iter().filter(|seat| seat.owner.as_deref() == session).count();
    let limits = [
        (own, settings.max_panes_per_session, "in this session", "maxPanesPerSession"),
        (seated.len(), settings.limits.panes, "in all", "limits.panes"),
    ];
    match limits.into_iter().find(|(used, limit, ..)| *used as u64 >= *limit) {
        Some((used, limit, scope, key)) => {
            let message =
                format!("No seat is free: {used} taken {scope}. Dismiss a pane, or a person can raise `{key}`.");
            Err(Refusal { limit: Some(limit), ..Refusal::new(RefusalCode::Budget, message) })
        }
        None => Ok(()),
    }
}

/// The plan of a job that follows one turn of a pane.
pub fn admit_turn(seat: &Seat, timeout_seconds: u64, facts: &Facts) -> Result<Plan, Refusal> {
    if !facts.settings.enable_run_in_background {
        return Err(Refusal::new(
            RefusalCode::Disabled,
            "Sending in the background is switched off. A person can run `crew config set enableRunInBackground true`.",
        ));
    }
    guards::check_budget(facts)?;
    Ok(Plan {
        image_work: None,
        images: Vec::new(),
        label: None,
        race: None,
        call: None,
        persona: None,
        target: Target { worker: seat.worker.clone(), tier: None, provider: None, model: None, effort: None },
        pane: Some(seat.id.clone()),
        cwd: seat.cwd.clone(),
        access: Access::Full,
        may_run_unconfined: true,
        writable_paths: Vec::new(),
        sandbox: crate::settings::SandboxSettings::default(),
        isolation: None,
        holds_lock: false,
        verify: None,
        worktree_setup: None,
        can_delegate: false,
        timeout_seconds,
        question_timeout_seconds: timeout_seconds,
        // A pane reports nothing between a turn's start and its end, so silence is no stall.
        stall_seconds: timeout_seconds,
        lease_seconds: None,
        token_limit: None,
        depth_limit: facts.settings.origin_depth_limit,
        hub: None,
        escalation: Vec::new(),
        failover: Vec::new(),
        chain: vec![Hop { backend: seat.worker.clone(), cwd: seat.cwd.clone(), source: facts.source.to_owned() }],
        ancestors: Vec::new(),
        parent: None,
        tree: None,
        continued_from: None,
        opened_by: None,
        source: facts.source.to_owned(),
        owner: facts.session.map(str::to_owned),
    })
}

/// Cancelling such a job presses keys in its pane, so a host cancels only those of its own session.
pub fn may_interrupt(plan: &Plan, caller: Caller, session: Option<&str>) -> Result<(), Refusal> {
    match (&plan.pane, caller) {
        (Some(pane), Caller::Host { .. }) if plan.owner.as_deref() != session => {
            Err(Refusal::access(format!("That job is a turn of {pane}, and another session's to cancel.")))
        }
        _ => Ok(()),
    }
}

/// A pane takes input only through its own tools, which hosts do not approve in advance.
pub fn check_not_in_pane(plan: &Plan) -> Result<(), Refusal> {
    plan.pane.as_ref().map_or(Ok(()), |pane| {
        Err(Refusal::invalid(format!("That job is a turn of {pane}. Talk to it with `crew_send` or `crew pane send`.")))
    })
}
