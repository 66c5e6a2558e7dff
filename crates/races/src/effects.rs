//! Mod analysis: what a piece of code may write and which constructs it holds, with a summary for each function.

use std::collections::{BTreeSet, HashMap, HashSet};

use frontend::construct::Kind;
use frontend::program::{
    Callee, Expr, FunctionId, Loop, Program, Reference, Scalar, Stmt, Storage, VariableId,
};

#[derive(Clone, Default)]
pub struct Effects {
    /// The variables that it writes by name.
    pub variables: BTreeSet<VariableId>,
    /// What it writes through pointers.
    pub indirect: BTreeSet<Scalar>,
    /// Whether it calls a function that may write any variable which other files can name.
    pub calls_unknown: bool,
    /// Whether it starts threads, and whether it does so in its own text.
    pub forks: bool,
    pub forks_here: bool,
    /// These three leave out what lies in a region that it starts itself.
    pub has_barrier: bool,
    pub shares_work: bool,
    pub has_orphaned_tasks: bool,
    pub has_tasks: bool,
}

impl Effects {
    pub fn has_constructs(&self) -> bool {
        self.forks || self.shares_work || self.has_tasks
    }

    pub fn may_write(&self, reference: &Reference, program: &Program) -> bool {
        let is_indirect = reference.scalar.is_none_or(|scalar| self.indirect.contains(&scalar));
        reference.variable.map_or(
            is_indirect || self.variables.iter().any(|&id| program.variables[id].is_addressed),
            |id| {
                let variable = &program.variables[id];
                self.variables.contains(&id)
                    || is_indirect && variable.is_addressed
                    || self.calls_unknown && variable.is_exported
            },
        )
    }

    pub fn unknown() -> Self {
        Self { indirect: Scalar::ALL.into(), calls_unknown: true, ..Self::default() }
    }

    fn add(&mut self, other: &Self) {
        self.variables.extend(&other.variables);
        self.indirect.extend(&other.indirect);
        self.calls_unknown |= other.calls_unknown;
        self.forks |= other.forks;
        self.has_barrier |= other.has_barrier;
        self.shares_work |= other.shares_work;
        self.has_orphaned_tasks |= other.has_orphaned_tasks;
        self.has_tasks |= other.has_tasks;
    }
}

pub struct Summaries<'a> {
    program: &'a Program,
    functions: HashMap<FunctionId, Effects>,
    /// Those that another function calls.
    called: HashSet<FunctionId>,
    /// The variables that some function writes by name.
    written: HashSet<VariableId>,
}

impl<'a> Summaries<'a> {
    pub fn new(program: &'a Program) -> Self {
        let mut summaries =
            Self { program, functions: HashMap::new(), called: HashSet::new(), written: HashSet::new() };
        program.functions.ids().for_each(|id| summaries.summarize(id));
        summaries
    }

    pub fn of(&self, function: FunctionId) -> &Effects {
        &self.functions[&function]
    }

    pub fn is_called(&self, function: FunctionId) -> bool {
        self.called.contains(&function)
    }

    pub fn of_statement(&self, stmt: &Stmt) -> Effects {
        self.with_callees(Collector::collect(|collector| collector.statement(stmt)))
    }

    /// Of all but its initialization.
    pub fn of_iteration(&self, repeated: &Loop) -> Effects {
        self.with_callees(Collector::collect(|collector| collector.iteration(repeated)))
    }

    /// Whether it is a static variable that may lose its initial value.
    pub fn may_change(&self, id: VariableId) -> bool {
        let variable = &self.program.variables[id];
        variable.storage != Storage::Automatic
            && (variable.is_exported || variable.is_addressed || self.written.contains(&id))
    }

    fn summarize(&mut self, id: FunctionId) {
        if self.functions.contains_key(&id) {
            return;
        }
        // This is what a recursive call sees.
        self.functions.insert(id, Effects::unknown());
        let Some(body) = &self.program.functions[id].body else { return };
        let mut collector = Collector::collect(|collector| collector.statement(body));
        self.written.extend(&collector.effects.variables);
        collector.calls.retain(|&(callee, _)| callee != id);
        for &(callee, _) in &collector.calls {
            self.called.insert(callee);
            self.summarize(callee);
        }
        let mut effects = self.with_callees(collector);
        effects.variables.retain(|&variable| self.program.variables[variable].storage != Storage::Automatic);
        self.functions.insert(id, effects);
    }

    fn with_callees(&self, Collector { mut effects, calls, .. }: Collector) -> Effects {
        for (callee, is_in_region) in calls {
            let own = self.of(callee);
            match is_in_region {
                true => effects.add(&Effects {
                    has_barrier: false,
                    shares_work: false,
                    has_orphaned_tasks: false,
                    ..own.clone()
                }),
                false => effects.add(own),
            }
        }
        effects
    }
}

#[derive(Default)]
struct Collector {
    effects: Effects,
    /// Each with whether it lies in a region.
    calls: BTreeSet<(FunctionId, bool)>,
    is_in_region: bool,
}

impl Collector {
    fn collect(visit: impl FnOnce(&mut Self)) -> Self {
        let mut collector = Self::default();
        visit(&mut collector);
        collector
    }

    fn statement(&mut self, stmt: &Stmt) {
        let is_orphaned = !self.is_in_region;
        match stmt {
            Stmt::Expr(expr) | Stmt::Return(Some(expr)) => self.expr(expr),
            Stmt::Block(all) => all.iter().for_each(|inner| self.statement(inner)),
            Stmt::If(test, branches) => {
                self.expr(test);
                branches.iter().for_each(|branch| self.statement(branch));
            }
            Stmt::Loop(repeated) => {
                self.statement(&repeated.init);
                self.iteration(repeated);
            }
            Stmt::Switch(value, arms) => {
                self.expr(value);
                arms.iter().flat_map(|arm| &arm.body).for_each(|inner| self.statement(inner));
            }
            Stmt::Barrier => self.effects.has_barrier |= is_orphaned,
            Stmt::Construct(construct) => {
                match construct.kind {
                    Kind::Team { .. } => {
                        (self.effects.forks, self.effects.forks_here, self.is_in_region) = (true, true, true)
                    }
                    Kind::Loop { nowait, .. } | Kind::Sections { nowait } => {
                        self.effects.shares_work |= is_orphaned;
                        self.effects.has_barrier |= is_orphaned && !nowait;
                    }
                    Kind::Task(_) | Kind::TaskLoop { .. } => {
                        self.effects.has_tasks = true;
                        self.effects.has_orphaned_tasks |= is_orphaned;
                    }
                    _ => {}
                }
                self.statement(&construct.body);
                self.is_in_region = !is_orphaned;
            }
            Stmt::Declare(_)
            | Stmt::Break
            | Stmt::Continue
            | Stmt::Return(None)
            | Stmt::Stop
            | Stmt::Goto(_)
            | Stmt::Label(_)
            | Stmt::Reentry
            | Stmt::Flush
            | Stmt::TaskWait(_) => {}
        }
    }

    fn iteration(&mut self, repeated: &Loop) {
        self.expr(&repeated.test);
        self.statement(&repeated.body);
        self.expr(&repeated.step);
    }

    fn expr(&mut self, expr: &Expr) {
        let operands: &[Expr] = match expr {
            Expr::Integer(_) | Expr::Address(_) | Expr::Length(_) => &[],
            Expr::Load(source) => std::slice::from_ref(&source.address),
            Expr::Store(target, operand) | Expr::Update { target, operand, .. } => {
                self.write(target);
                std::slice::from_ref(operand)
            }
            Expr::Subscript(index, _) => std::slice::from_ref(index),
            Expr::Binary(_, sides) => &sides[..],
            Expr::Select(parts) => &parts[..],
            Expr::Sequence(parts) | Expr::Opaque(parts) => parts,
            Expr::Statement(stmt) => return self.statement(stmt),
            Expr::Call { callee, arguments, .. } => {
                match *callee {
                    Callee::Defined(function) => _ = self.calls.insert((function, self.is_in_region)),
                    Callee::Unknown => {
                        self.effects.add(&Effects { has_barrier: !self.is_in_region, ..Effects::unknown() })
                    }
                    Callee::Library if !arguments.is_empty() => self.effects.indirect.extend(Scalar::ALL),
                    _ => {}
                }
                arguments
            }
        };
        operands.iter().for_each(|operand| self.expr(operand));
    }

    fn write(&mut self, target: &Reference) {
        self.expr(&target.address);
        match (target.variable, target.scalar) {
            (Some(variable), _) => _ = self.effects.variables.insert(variable),
            (None, Some(scalar)) => _ = self.effects.indirect.insert(scalar),
            (None, None) => self.effects.indirect.extend(Scalar::ALL),
        }
    }
}
