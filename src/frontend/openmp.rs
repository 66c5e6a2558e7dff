//! What the user's OpenMP directives promise of a loop, and how they share its variables.

use std::collections::BTreeMap;
use std::ops::Range;

use itertools::Itertools;
use rucc_sema::{DeclId, StmtId, StorageDuration};

use super::{Site, Unit};
use crate::ir::Position;

/// The constructs that deal a loop's iterations out to threads.
const WORK_SHARING: [&str; 4] = ["for", "loop", "taskloop", "distribute"];
/// Those that start threads.
const TEAMS: [&str; 2] = ["parallel", "teams"];
/// Those that only one thread is in at a time.
const EXCLUSIVE: [&str; 6] = ["atomic", "critical", "ordered", "single", "master", "masked"];

/// A directive that runs the iterations of a loop at the same time.
#[derive(Debug)]
pub struct Directive {
    /// Such as `omp parallel for`.
    pub name: String,
    /// If not, it asks for SIMD lanes alone.
    pub threads: bool,
    /// How many nested loops it applies to.
    pub loops: usize,
    /// How many iterations lanes may hold at once.
    pub safe_length: Option<i64>,
    /// For the variables from outside that the loop names.
    pub sharing: BTreeMap<String, Sharing>,
    /// The first assignment to each of those that no construct protects.
    pub assignments: Vec<(String, Position)>,
    /// The statements that threads take turns at.
    exclusive: Vec<Range<usize>>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Sharing {
    Shared,
    /// Each thread has one already, and keeps it from one iteration to the next.
    PerThread,
    /// A local variable of a function that each thread calls.
    OfCaller,
    /// By the clause of this name.
    Private(String),
    /// A counter of a directive's loops, or `linear`.
    Counted,
    /// With this operator.
    Reduction(String),
}

impl Directive {
    pub fn is_exclusive(&self, at: Position) -> bool {
        self.exclusive.iter().any(|span| span.contains(&(at.0 as usize)))
    }
}

/// The words of a directive after `omp`, each with what is in the parentheses after it.
struct Clauses<'a>(Vec<(&'a str, &'a str)>);

impl<'a> Clauses<'a> {
    fn parse(pragma: &'a str) -> Option<Self> {
        let is_name = |letter: char| letter.is_alphanumeric() || letter == '_';
        let (mut rest, mut clauses) = (pragma.strip_prefix("omp")?, Vec::new());
        while let Some(start) = rest.find(is_name) {
            let (name, after) =
                rest[start..].split_at(rest[start..].find(|it| !is_name(it)).unwrap_or(rest.len() - start));
            let (argument, after) = match after.trim_start().strip_prefix('(') {
                Some(inside) => split_outside_brackets(inside, ')').unwrap_or((inside, "")),
                None => ("", after),
            };
            clauses.push((name, argument.trim()));
            rest = after;
        }
        Some(Self(clauses))
    }

    fn argument(&self, name: &str) -> Option<&'a str> {
        self.0.iter().find(|it| it.0 == name).map(|it| it.1)
    }

    fn construct(&self) -> &'a str {
        self.0.first().map_or("", |it| it.0)
    }

    fn has(&self, names: &[&str]) -> bool {
        self.0.iter().any(|it| names.contains(&it.0))
    }

    /// What a clause that names the variable says of it.
    fn sharing(&self, variable: &str) -> Option<Sharing> {
        self.0.iter().find_map(|&(clause, argument)| {
            let (before, after) = split_outside_brackets(argument, ':').unwrap_or((argument, argument));
            let (list, sharing) = match clause {
                "shared" => (argument, Sharing::Shared),
                "private" | "firstprivate" | "lastprivate" => (after, Sharing::Private(clause.into())),
                "linear" => (before, Sharing::Counted),
                "threadprivate" => (argument, Sharing::PerThread),
                "reduction" => (after, Sharing::Reduction(before.split(',').map(str::trim).join(", "))),
                _ => return None,
            };
            list.split(',')
                .any(|item| item.split('[').next().map(str::trim) == Some(variable))
                .then_some(sharing)
        })
    }

    fn default_sharing(&self) -> Option<Sharing> {
        self.argument("default").filter(|it| it.ends_with("private")).map(|it| Sharing::Private(it.into()))
    }
}

fn split_outside_brackets(text: &str, separator: char) -> Option<(&str, &str)> {
    let mut depth = 0;
    let (at, _) = text.char_indices().find(|&(_, letter)| {
        let is_outside = depth == 0;
        depth += i32::from("([".contains(letter)) - i32::from(")]".contains(letter));
        is_outside && letter == separator
    })?;
    Some((&text[..at], &text[at + 1..]))
}

impl Unit<'_> {
    /// The directive on a loop, whether or not the flags wake it. There is none to check if the loop
    /// orders its iterations itself, with locks or `ordered(n)`.
    pub fn directive(&self, site: &Site) -> Option<Directive> {
        let own =
            self.clauses_before(site.statement).find(|it| it.has(&WORK_SHARING) || it.has(&["simd"]))?;
        let has_locks =
            self.has_word(site.statement, &["omp_set_lock", "omp_set_nest_lock", "pthread_mutex_lock"]);
        if has_locks || own.argument("ordered").is_some_and(|depth| !depth.is_empty()) {
            return None;
        }
        let is_construct =
            |name: &&str| [&WORK_SHARING[..], &TEAMS, &["simd", "target"]].concat().contains(name);
        let number =
            |clause| own.argument(clause).map(|it| self.source.macros.body(it).unwrap_or(it).parse::<u32>());
        let inside = self.statements_inside(site.statement);
        let is_exclusive =
            |&&stmt: &&StmtId| self.clauses_before(stmt).any(|it| EXCLUSIVE.contains(&it.construct()));
        let mut directive = Directive {
            name: format!("omp {}", own.0.iter().map(|it| it.0).filter(is_construct).join(" ")),
            threads: own.has(&WORK_SHARING),
            loops: number("collapse").and_then(Result::ok).unwrap_or(1) as usize,
            // A length that cannot be read is given the benefit of the doubt.
            safe_length: number("safelen").map(|length| length.map_or(1, i64::from)),
            sharing: BTreeMap::new(),
            assignments: vec![],
            exclusive: inside.iter().filter(is_exclusive).map(|&stmt| self.extent(stmt)).collect(),
        };
        let headers = self.counting_headers(site, directive.loops);
        let expressions = self
            .expressions()
            .filter(|&it| site.span.contains(&(self.position(it).0 as usize)))
            .collect_vec();
        let stores = expressions.iter().filter_map(|&it| self.stored_by(it));
        let stores =
            stores.filter_map(|target| Some((self.variable(target)?, self.position(target)))).collect_vec();
        let is_outer = |&decl: &DeclId| {
            self.tree[decl].duration != StorageDuration::Automatic
                || !site.span.contains(&self.declared_at(decl))
        };
        for decl in expressions.iter().filter_map(|&it| self.variable(it)).unique().filter(is_outer) {
            let (name, mut places) =
                (self.name(decl), stores.iter().filter(|it| it.0 == decl).map(|it| it.1));
            let is_counter = places.clone().any(|at| headers.iter().any(|it| it.contains(&(at.0 as usize))));
            let mut inner = inside.iter().flat_map(|&stmt| self.clauses_before(stmt));
            let is_inner_private = inner.any(|it| matches!(it.sharing(&name), Some(Sharing::Private(_))));
            let sharing = match own.sharing(&name) {
                _ if is_counter => Sharing::Counted,
                Some(sharing) => sharing,
                None if is_inner_private => Sharing::PerThread,
                None if !directive.threads => Sharing::Shared,
                None => own.default_sharing().unwrap_or_else(|| self.inherited_sharing(decl, site)),
            };
            let exposed = places.find(|&at| !directive.is_exclusive(at));
            directive.assignments.extend(exposed.map(|at| (name.clone(), at)));
            directive.sharing.insert(name, sharing);
        }
        Some(directive)
    }

    /// How the region around the loop shares a variable.
    fn inherited_sharing(&self, decl: DeclId, site: &Site) -> Sharing {
        let (name, duration) = (self.name(decl), self.tree[decl].duration);
        let mut all = self.source.pragmas.iter().filter_map(|pragma| Clauses::parse(&pragma.text));
        if duration == StorageDuration::Thread || all.any(|it| it.sharing(&name) == Some(Sharing::PerThread))
        {
            return Sharing::PerThread;
        }
        let mut around = site.ancestors.iter().chain([&site.statement]).rev();
        let region =
            around.find_map(|&stmt| Some((stmt, self.clauses_before(stmt).find(|it| it.has(&TEAMS))?)));
        let is_automatic = duration == StorageDuration::Automatic;
        match region {
            None if is_automatic => Sharing::OfCaller,
            Some((stmt, _)) if is_automatic && self.extent(stmt).contains(&self.declared_at(decl)) => {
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
        let own = self.clauses_before(site.statement).next();
        let taken = own.map(|it| it.argument("collapse").and_then(|count| count.parse().ok()).unwrap_or(1));
        let count = count.max(taken.unwrap_or(0));
        let inner = site.inner.iter().flat_map(|inner| self.counting_headers(inner, count.saturating_sub(1)));
        (count > 0).then(|| self.header(site)).into_iter().chain(inner).collect()
    }

    fn clauses_before(&self, stmt: StmtId) -> impl Iterator<Item = Clauses<'_>> {
        self.pragmas_before(stmt).filter_map(Clauses::parse)
    }

    fn statements_inside(&self, stmt: StmtId) -> Vec<StmtId> {
        self.children(stmt)
            .into_iter()
            .flat_map(|it| [vec![it], self.statements_inside(it)].concat())
            .collect()
    }

    fn declared_at(&self, decl: DeclId) -> usize {
        self.tree.decl_span(decl).lo as usize
    }
}
