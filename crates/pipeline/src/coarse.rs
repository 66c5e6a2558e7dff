//! Tries a coarse plan on the outermost loops that the planner has left without threads.

use std::panic::{AssertUnwindSafe, catch_unwind};

use coarse::{Declined, Plan, Rival};
use frontend::{Frequency, Frontend, Resumed, Site};
use ir::{LoopSyntax, Nest, Position, Reason};
use machine::Target;
use report::error::panic_message;

use crate::{Allowance, Region, Settings, Unchanged};

/// Threads on a loop whose body stays as it was written.
pub struct Coarse {
    pub plan: Plan,
    /// Where the loop's test begins, and what kind of statement it is.
    pub test: Position,
    pub syntax: LoopSyntax,
}

/// The regions are in source order, each before those inside it.
pub fn add(frontend: &dyn Frontend, regions: &mut [Region], settings: &Settings) {
    let Settings { goal, semantics, obstacle, .. } = settings;
    // A sanitizer would report what the guard and the inspector read in advance.
    if goal.target != Target::Cpu || !goal.threads || obstacle.is_some() || semantics.detects_overreads {
        return;
    }
    let rivals: Vec<_> = regions.iter().filter_map(rival).collect();
    let (mut allowance, mut taken) = (settings.allowance, 0);
    for region in regions {
        let [site] = region.sites else { continue };
        if site.span.start < taken
            || !is_candidate(region, frontend, settings)
            || !allowance.has_room_for_coarse() && !goal.is_eager
        {
            continue;
        }
        let attempt =
            catch_unwind(AssertUnwindSafe(|| plan(frontend, site, &rivals, settings, &mut allowance)));
        let attempt = attempt
            .unwrap_or_else(|panic| Err(Reason::Internal(panic_message(&*panic)).at(site.at()).into()));
        taken = if attempt.is_ok() { site.span.end } else { taken };
        if let (Ok(_), Ok(analysed)) = (&attempt, &mut region.outcome) {
            analysed
                .optimized
                .iter_mut()
                .chain(&mut analysed.alternative)
                .for_each(|own| own.program.yields = true);
        }
        region.coarse = Some(attempt);
    }
}

fn is_candidate(region: &Region, frontend: &dyn Frontend, settings: &Settings) -> bool {
    let site = &region.sites[0];
    let is_left = match &region.outcome {
        Ok(analysed) => match &analysed.optimized {
            Ok(optimized) => !optimized.program.uses_threads() && analysed.nest.exit.is_none(),
            Err(why) => matches!(why, Unchanged::NoGain | Unchanged::AllowanceSpent),
        },
        Err(_) => true,
    };
    let is_steered =
        region.tuned.is_some() || region.user_steps.is_some() || settings.step_lists.reach_into(site);
    let is_cold = !settings.goal.is_eager && frontend.frequency(site) == Frequency::Setup;
    is_left && !is_steered && !is_cold && !site.in_openmp
}

fn plan(
    frontend: &dyn Frontend,
    site: &Site,
    rivals: &[Rival],
    settings: &Settings,
    allowance: &mut Allowance,
) -> Result<Coarse, Declined> {
    let Resumed { nest, test, syntax } = frontend.resume(site)?;
    let plan = coarse::plan(Nest { semantics: settings.semantics, ..nest }, rivals, settings.goal.is_eager)?;
    allowance.spend_on_coarse(&plan);
    Ok(Coarse { plan, test, syntax })
}

fn rival(region: &Region) -> Option<Rival> {
    let (span, (_, optimized)) = (region.span(), region.optimized()?);
    let span = Position(span.start as u32)..Position(span.end as u32);
    Some(Rival {
        span,
        speedup: optimized.program.speedup.max(1.0),
        has_threads: optimized.program.uses_threads(),
    })
}
