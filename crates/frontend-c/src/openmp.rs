//! Reads the OpenMP directive on a loop.

use std::collections::BTreeMap;
use std::ops::Range;

use frontend::{Directive, Frontend, Sharing};
use ir::Position;
use itertools::Itertools;
use rucc_sema::{DeclId, StmtId, StorageDuration};

use super::clauses::Clauses;
use super::sites::statement;
use super::{Site, Unit};

/// The constructs that deal a loop's iterations out to threads.
const WORK_SHARING: [&str; 4] = ["for", "loop", "taskloop", "distribute"];
/// Those that start threads.
const TEAMS: [&str; 2] = ["parallel", "teams"];
/// Those that only one thread is in at a time.
const EXCLUSIVE: [&str; 6] = ["atomic", "critical", "ordered", "single", "master", "masked"];

impl Unit<'_> {
    /// The directive on a loop, even without `-fopenmp`. There is none to check if the loop orders its iterations
    /// itself, with locks or `ordered(n)`.
    pub(super) fn directive(&self, site: &Site) -> Option<Directive> {
        let own =
            self.clauses_before(statement(site)).find(|omp| omp.has(&WORK_SHARING) || omp.has(&["simd"]))?;
        let has_locks =
            self.has_word(statement(site), &["omp_set_lock", "omp_set_nest_lock", "pthread_mutex_lock"]);
        if has_locks || own.argument("ordered").is_some_and(|depth| !depth.is_empty()) {
            return None;
        }
        let is_construct =
            |name: &&str| [&WORK_SHARING[..], &TEAMS, &["simd", "target"]].concat().contains(name);
        let is_exclusive =
            |&stmt: &StmtId| self.clauses_before(stmt).any(|omp| EXCLUSIVE.contains(&omp.construct()));
        let exclusive = self.walk(statement(site)).skip(1).filter(is_exclusive);
        let mut directive = Directive {
            name: format!("omp {}", own.names().filter(is_construct).join(" ")),
            threads: own.has(&WORK_SHARING),
            loops: self.count(&own, "collapse").unwrap_or(1) as usize,
            safe_length: self.count(&own, "safelen").map(i64::from),
            sharing: BTreeMap::new(),
            assignments: vec![],
            unset: vec![],
            exclusive: exclusive.map(|stmt| self.extent(stmt)).collect(),
        };
        let headers = self.counting_headers(site, directive.loops);
        for (decl, first_use) in self.variables_in(statement(site)) {
            if self.tree[decl].duration == StorageDuration::Automatic && self.is_declared_in(decl, &site.span)
            {
                continue;
            }
            let stores = self.mentions.assignments(decl, site.span.clone()).collect_vec();
            let is_counter = stores.iter().any(|at| headers.iter().any(|header| header.contains(at)));
            let (name, sharing) =
                (self.name(decl), if is_counter { Sharing::Counted } else { self.sharing(decl, site, &own) });
            let ty = self.tree[decl].ty;
            let is_plain =
                self.is_unshared(decl) && (self.arithmetic(ty).is_some() || self.is_pointer_type(ty));
            if sharing == Sharing::Private("private".into()) && is_plain && stores.is_empty() {
                directive.unset.push((name.clone(), self.position(first_use)));
            }
            let exposed =
                stores.into_iter().map(|at| Position(at as u32)).find(|&at| !directive.is_exclusive(at));
            directive.assignments.extend(exposed.map(|at| (name.clone(), at)));
            directive.sharing.insert(name, sharing);
        }
        Some(directive)
    }

    /// The number in a clause. One that cannot be read is taken for 1, which promises least.
    fn count(&self, clauses: &Clauses, name: &str) -> Option<u32> {
        clauses
            .argument(name)
            .map(|text| self.clause_number(text).and_then(|count| count.try_into().ok()).unwrap_or(1))
    }

    pub(super) fn clause_number(&self, text: &str) -> Option<i64> {
        // Without -fopenmp, the preprocessor leaves the macros in a directive as they are.
        let digits = self.source.macros.body(text).unwrap_or(text).trim_matches(['(', ')', ' ']);
        digits.parse::<i32>().ok().map(i64::from)
    }

    fn sharing(&self, decl: DeclId, site: &Site, own: &Clauses) -> Sharing {
        let name = self.name(decl);
        let mut inner = self.walk(statement(site)).skip(1).flat_map(|stmt| self.clauses_before(stmt));
        match own.sharing(&name) {
            Some(sharing) => sharing,
            None if inner.any(|omp| matches!(omp.sharing(&name), Some(Sharing::Private(_)))) => {
                Sharing::PerThread
            }
            None if !own.has(&WORK_SHARING) => Sharing::Shared,
            None => own.default_sharing().unwrap_or_else(|| self.inherited_sharing(decl, site)),
        }
    }

    /// How the region around the loop shares a variable.
    fn inherited_sharing(&self, decl: DeclId, site: &Site) -> Sharing {
        let (name, duration) = (self.name(decl), self.tree[decl].duration);
        let mut all = self.source.pragmas.iter().filter_map(|pragma| Clauses::parse(&pragma.text));
        if duration == StorageDuration::Thread
            || all.any(|omp| omp.sharing(&name) == Some(Sharing::PerThread))
        {
            return Sharing::PerThread;
        }
        let mut around = self.ancestors(site).into_iter().chain([statement(site)]).rev();
        let region =
            around.find_map(|stmt| Some((stmt, self.clauses_before(stmt).find(|omp| omp.has(&TEAMS))?)));
        let is_automatic = duration == StorageDuration::Automatic;
        match region {
            None if is_automatic => Sharing::OfCaller,
            Some((stmt, _)) if is_automatic && self.is_declared_in(decl, &self.extent(stmt)) => {
                Sharing::PerThread
            }
            Some((_, clauses)) => match clauses.sharing(&name).or(clauses.default_sharing()) {
                None | Some(Sharing::Shared) => Sharing::Shared,
                Some(_) => Sharing::PerThread,
            },
            None => Sharing::Shared,
        }
    }

    /// The headers of the first `count` nested loops, and of those further in that have directives of their own.
    fn counting_headers(&self, site: &Site, count: usize) -> Vec<Range<usize>> {
        let own = self.clauses_before(statement(site)).next();
        let count = own.map_or(count, |omp| count.max(self.count(&omp, "collapse").unwrap_or(1) as usize));
        let inner = site.inner.iter().flat_map(|inner| self.counting_headers(inner, count.saturating_sub(1)));
        (count > 0).then(|| self.header(site)).into_iter().chain(inner).collect()
    }

    fn clauses_before(&self, stmt: StmtId) -> impl Iterator<Item = Clauses<'_>> {
        self.pragmas_before(stmt).filter_map(Clauses::parse)
    }
}
