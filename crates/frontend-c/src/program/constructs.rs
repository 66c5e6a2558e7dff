//! OpenMP directives as constructs. A combined directive is split into its leaves, each inside the one before.

use std::iter::successors;

use frontend::construct::{Construct, Dependence, Heading, HeadingId, Kind, Private, Schedule, Task};
use frontend::program::{Expr, Reference, Stmt, VariableId};
use frontend::{Pragma, Sharing};
use ir::Position;
use itertools::Itertools;
use rucc_sema::{DeclId, DeclKind, Stmt as C, StmtId};

use super::{Lowering, nothing};
use crate::clauses::Clauses;
use crate::syntax::{is_listed, words};

const LEAVES: &str = "target teams distribute parallel for loop simd sections single scope master masked task taskloop \
                      taskgroup critical atomic ordered tile unroll metadirective";
const ON_LOOPS: &str = "distribute for loop simd taskloop tile unroll";
/// The leaves that take data-sharing clauses.
const WITH_DATA: &str = "target teams distribute parallel for loop sections single scope task taskloop";

/// A directive with its statement.
struct Directive<'a> {
    clauses: Clauses<'a>,
    leaves: Vec<&'a str>,
    heading: HeadingId,
    stmt: StmtId,
    /// The variables of the code around it that the statement names.
    used: Vec<DeclId>,
}

impl<'a> Lowering<'a> {
    /// A statement, if there is one, under the pragmas that come before it.
    pub(super) fn under(&mut self, pragmas: &'a [Pragma], stmt: Option<StmtId>) -> Stmt {
        let Some((pragma, later)) = pragmas.split_first() else {
            return stmt.map_or_else(nothing, |stmt| self.bare_statement(stmt));
        };
        let Some(clauses) = Clauses::parse(&pragma.text) else { return self.under(later, stmt) };
        if let Some(alone) = self.stand_alone(&clauses, pragma) {
            return Stmt::Block(vec![alone, self.under(later, stmt)]);
        }
        let leaves = leaves(&clauses);
        let Some(stmt) = stmt.filter(|_| !leaves.is_empty()) else { return self.under(later, stmt) };
        let (unit, extent) = (self.unit, self.unit.extent(stmt));
        let heading = self.program.headings.add(Heading {
            name: format!(
                "omp {}",
                leaves.iter().copied().chain(clauses.names().nth(1).filter(|&word| word == "data")).join(" ")
            ),
            file: pragma.line.file.clone(),
            line: pragma.line.number,
            function: self.owner.map(|owner| unit.name(owner)).unwrap_or_default(),
            body: [extent.start, extent.end].map(|offset| Position(offset as u32)),
            is_loop: leaves.iter().any(|leaf| is_listed(ON_LOOPS, leaf)),
            forks: clauses.has(&["parallel", "teams"]),
        });
        let mut used = unit.variables_in(stmt).into_iter().map(|(decl, _)| decl).collect_vec();
        used.retain(|&decl| !unit.is_declared_in(decl, &extent));
        let body = match leaves.last() {
            Some(&"sections") => self.sections(stmt),
            Some(&"single") => Stmt::Block(vec![self.under(later, Some(stmt))]),
            _ => self.under(later, Some(stmt)),
        };
        let directive = Directive { clauses, leaves, heading, stmt, used };
        directive.leaves.iter().rev().fold(body, |body, leaf| self.leaf(leaf, &directive, body))
    }

    fn stand_alone(&mut self, clauses: &Clauses, pragma: &Pragma) -> Option<Stmt> {
        match clauses.construct() {
            "barrier" => Some(Stmt::Barrier),
            "flush" => Some(Stmt::Flush),
            // It orders the iterations of a `taskloop` in ways that are not followed.
            "task_iteration" => Some(Stmt::Reentry),
            "taskwait" => Some(Stmt::TaskWait(self.dependences(clauses, pragma.line.span.start))),
            "ordered" if clauses.has(&["depend", "doacross"]) => Some(nothing()),
            // A transfer may be a link in a chain of tasks.
            "target" if clauses.has(&["update", "enter", "exit"]) => {
                Some(if clauses.has(&["depend"]) { Stmt::TaskWait(vec![]) } else { nothing() })
            }
            _ => None,
        }
    }

    /// One block for each `section`.
    fn sections(&mut self, block: StmtId) -> Stmt {
        let (unit, mut sections) = (self.unit, Vec::<Vec<Stmt>>::new());
        for stmt in unit.children(block) {
            let pragmas = unit.pragmas_ending_at(unit.extent(stmt).start);
            let begins = |pragma: &Pragma| {
                Clauses::parse(&pragma.text).is_some_and(|omp| omp.construct() == "section")
            };
            let start = pragmas.iter().position(begins);
            let (earlier, own) = pragmas.split_at(start.unwrap_or(0));
            let (ending, lowered) = (self.under(earlier, None), self.under(own, Some(stmt)));
            if let Some(last) = sections.last_mut() {
                last.push(ending);
            }
            match sections.last_mut().filter(|_| start.is_none()) {
                Some(last) => last.push(lowered),
                None => sections.push(vec![lowered]),
            }
        }
        Stmt::Block(sections.into_iter().map(Stmt::Block).collect())
    }

    fn leaf(&mut self, leaf: &str, directive: &Directive, body: Stmt) -> Stmt {
        let Directive { clauses, leaves, heading, .. } = directive;
        let construct = |kind, privates, body| {
            Stmt::Construct(Box::new(Construct { heading: *heading, kind, privates, body }))
        };
        let (nowait, depth) = (clauses.has(&["nowait"]), self.associated_loops(directive).len());
        let is_serial =
            self.number(clauses, "if") == Some(0) || self.number(clauses, "thread_limit") == Some(1);
        let body = match leaf {
            "for" if self.orders_iterations(directive) => construct(Kind::Unchecked, vec![], body),
            "scope" if !nowait => Stmt::Block(vec![body, Stmt::Barrier]),
            _ => body,
        };
        let kind = match leaf {
            "parallel" => {
                let flag = clauses
                    .items("if")
                    .find_map(|(_, name)| self.visible(name, self.unit.extent(directive.stmt).start));
                let size = if is_serial { Some(1) } else { self.number(clauses, "num_threads") };
                Kind::Team { size, is_league: false, only_if: flag.map(|decl| self.load(decl)) }
            }
            "teams" => Kind::Team { size: self.number(clauses, "num_teams"), is_league: true, only_if: None },
            "distribute" if leaves.contains(&"for") => return body,
            "distribute" => Kind::Loop {
                depth,
                schedule: self.schedule(clauses, "dist_schedule"),
                spans_league: false,
                nowait: true,
            },
            "for" | "loop" => {
                let spans_league = leaves.contains(&"distribute");
                Kind::Loop { depth, schedule: self.schedule(clauses, "schedule"), spans_league, nowait }
            }
            "sections" | "single" => Kind::Sections { nowait },
            "masked" if clauses.has(&["filter"]) => Kind::Masked(self.number(clauses, "filter")),
            "master" | "masked" => Kind::Masked(Some(0)),
            "critical" => Kind::Critical(clauses.argument("critical").unwrap_or("").into()),
            "atomic" => Kind::Atomic,
            "ordered" => Kind::Ordered,
            "taskgroup" => Kind::TaskGroup,
            "task" | "taskloop"
                if self.number(clauses, "final").is_some_and(|value| value != 0)
                    || self.number(clauses, "num_tasks") == Some(1) =>
            {
                Kind::Unchecked
            }
            "task" => Kind::Task(self.task(directive, !is_serial)),
            "taskloop" => Kind::TaskLoop { depth, task: self.task(directive, !is_serial) },
            "target" if nowait || clauses.has(&["depend"]) => {
                Kind::Task(Task { implicit: vec![], ..self.task(directive, nowait) })
            }
            "target" | "simd" | "scope" => Kind::Scope,
            _ => Kind::Unchecked,
        };
        let lowered = construct(kind, self.privates(leaf, directive), body);
        if leaf == "taskloop" && !clauses.has(&["nogroup"]) {
            construct(Kind::TaskGroup, vec![], lowered)
        } else {
            lowered
        }
    }

    /// Whether `ordered(n)` or a `scan` says which iterations wait for which.
    fn orders_iterations(&self, Directive { clauses, .. }: &Directive) -> bool {
        clauses.argument("ordered").is_some_and(|depth| !depth.is_empty())
            || clauses.items("reduction").any(|(modifiers, _)| modifiers.starts_with("inscan"))
    }

    fn number(&self, clauses: &Clauses, name: &str) -> Option<i64> {
        self.unit.clause_number(clauses.items(name).next()?.1)
    }

    /// Without a clause it is static, as it is for gcc and clang.
    fn schedule(&self, clauses: &Clauses, name: &str) -> Schedule {
        let mut items = clauses.items(name).map(|(_, item)| item);
        let is_static = items.next().is_none_or(|kind| kind == "static");
        Schedule {
            is_static,
            chunk: items.next().and_then(|chunk| self.unit.clause_number(chunk)).filter(|&chunk| chunk > 0),
        }
    }

    /// A count that cannot be read may be any.
    fn associated_loops(&self, Directive { clauses, leaves, stmt, .. }: &Directive) -> Vec<StmtId> {
        let unit = self.unit;
        let counts = ["collapse", "ordered"]
            .into_iter()
            .filter_map(|name| clauses.argument(name).filter(|count| !count.is_empty()));
        let count =
            counts.map(|count| unit.clause_number(count).map_or(usize::MAX, |count| count as usize)).max();
        let is_for = |stmt: &StmtId| matches!(unit.tree[*stmt], C::For { .. });
        let first =
            Some(*stmt).filter(|stmt| is_for(stmt) && leaves.iter().any(|leaf| is_listed(ON_LOOPS, leaf)));
        successors(first, |&outer| unit.walk(outer).skip(1).find(is_for)).take(count.unwrap_or(1)).collect()
    }

    /// The clauses go to the innermost leaf that takes them, and `default` to each that starts threads or tasks.
    fn privates(&mut self, leaf: &str, directive: &Directive) -> Vec<(VariableId, Private)> {
        let (unit, Directive { clauses, leaves, used, .. }) = (self.unit, directive);
        let innermost = leaves.iter().rfind(|leaf| is_listed(WITH_DATA, leaf)).or(leaves.last());
        let starts = self.associated_loops(directive).into_iter().filter_map(|stmt| match unit.tree[stmt] {
            C::For { init, .. } => init,
            _ => None,
        });
        let starts = starts.collect_vec();
        let mapped = ["map", "has_device_addr"].into_iter().flat_map(|name| clauses.items(name));
        let mapped = mapped.filter_map(|(_, item)| words(item).next()).collect_vec();
        let private = |decl: DeclId| {
            let name = unit.name(decl);
            let sharings = clauses.sharings(&name).collect_vec();
            let listed = |clause: &str| sharings.contains(&Sharing::Private(clause.into()));
            let is_counter = starts
                .iter()
                .map(|&init| unit.extent(init))
                .any(|init| unit.is_declared_in(decl, &init) || unit.mentions.is_assigned(decl, init));
            match sharings.first() {
                _ if is_counter => (innermost == Some(&leaf)).then_some(Private::Counter),
                Some(_) if innermost != Some(&leaf) => None,
                Some(Sharing::Shared) => None,
                Some(Sharing::Reduction(_)) => Some(Private::Reduction),
                Some(_) if listed("private") => Some(Private::Fresh),
                Some(_) if listed("firstprivate") && !listed("lastprivate") => Some(Private::Copied),
                Some(_) => Some(Private::Last),
                None if leaf == "target" => {
                    let is_mapped = clauses.has(&["data", "defaultmap"]) || mapped.contains(&&*name);
                    (unit.scalar(unit.tree[decl].ty).is_some() && !is_mapped).then_some(Private::Copied)
                }
                None if is_listed("parallel teams task taskloop", leaf) => {
                    clauses.default_sharing().map(|_| Private::Copied)
                }
                None => None,
            }
        };
        let declared = starts.iter().flat_map(|&init| unit.declarations.within(unit.extent(init)));
        used.iter()
            .chain(declared)
            .filter_map(|&decl| private(decl).map(|how| (self.variable(decl), how)))
            .collect()
    }

    fn task(&mut self, Directive { clauses, used, stmt, .. }: &Directive, is_deferred: bool) -> Task {
        let unit = self.unit;
        let is_implicit =
            |decl: &&DeclId| !clauses.has(&["default"]) && clauses.sharing(&unit.name(**decl)).is_none();
        let implicit = used.iter().filter(is_implicit).map(|&decl| self.variable(decl)).collect();
        Task { is_deferred, implicit, dependences: self.dependences(clauses, unit.extent(*stmt).start) }
    }

    fn dependences(&mut self, clauses: &Clauses, at: usize) -> Vec<Dependence> {
        let dependence = |(kind, item): (&str, &str)| {
            let index =
                item.split_once('[').and_then(|(_, rest)| self.unit.clause_number(rest.strip_suffix(']')?));
            Dependence {
                writes: kind != "in",
                base: self.base_of(item, at).filter(|_| kind != "depobj"),
                index,
            }
        };
        clauses.items("depend").map(dependence).collect()
    }

    /// For `x`, `x[…]`, `*x` and `x.member`. Where further pointers may lead is not known.
    fn base_of(&mut self, item: &str, at: usize) -> Option<Expr> {
        let name = words(item).next().filter(|_| !item.contains("->"))?;
        let decl = self.visible(name, at)?;
        let is_followed = item != name && self.unit.is_pointer_type(self.unit.tree[decl].ty);
        Some(if is_followed { self.load(decl) } else { Expr::Address(self.variable(decl)) })
    }

    /// The variable that a name in a clause stands for.
    fn visible(&self, name: &str, at: usize) -> Option<DeclId> {
        let (unit, owner, symbol) = (self.unit, self.owner?, self.unit.names.find(name)?);
        let locals = unit.declarations.within(unit.body_of(owner)?.start..at).rev();
        let mut all = locals.chain(unit.parameters(owner)).chain(unit.tree.top_level()).copied();
        all.find(|&decl| unit.tree[decl].name == Some(symbol) && unit.tree[decl].kind == DeclKind::Object)
    }

    fn load(&mut self, decl: DeclId) -> Expr {
        let (unit, variable) = (self.unit, self.variable(decl));
        let source = unit.reference_to(Expr::Address(variable), unit.tree[decl].ty, unit.declared_at(decl));
        Expr::Load(Reference { variable: Some(variable), ..source })
    }
}

/// The words that name the directive. `ordered` and `simd` are also clauses of others.
fn leaves<'a>(clauses: &Clauses<'a>) -> Vec<&'a str> {
    match clauses.construct() {
        "ordered" => vec!["ordered"],
        _ => clauses.names().take_while(|&word| is_listed(LEAVES, word) && word != "ordered").collect(),
    }
}
