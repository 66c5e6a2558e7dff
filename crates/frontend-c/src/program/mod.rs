//! Lowers a whole unit to a [`Program`] for the race check: its variables, functions and statements.

mod calls;
mod constructs;
mod expressions;

use std::collections::{HashMap, HashSet};

use frontend::program::{
    Arm, Expr, Function, FunctionId, Loop, Program, Reference, Scalar, Stmt, Storage, Variable, VariableId,
};
use frontend::{Pragma, Sharing};
use ir::BinaryOp;
use itertools::Itertools;
use rucc_sema::{DeclId, DeclKind, Linkage, Stmt as C, StmtId, StorageDuration};
use rucc_types::{Qualifiers, TypeId, TypeKind};

use super::Unit;
use super::clauses::Clauses;

struct Lowering<'a> {
    unit: &'a Unit<'a>,
    program: Program,
    variables: HashMap<DeclId, VariableId>,
    functions: HashMap<DeclId, FunctionId>,
    threadprivate: Vec<Clauses<'a>>,
    /// The labelled statements that a `goto` leads back to.
    reentered: HashSet<StmtId>,
    /// The function that is being lowered.
    owner: Option<DeclId>,
}

impl Unit<'_> {
    pub(super) fn whole_program(&self) -> Program {
        let definitions = self.definitions_of_functions().collect_vec();
        let directives = self.source.pragmas.iter().filter_map(|pragma| Clauses::parse(&pragma.text));
        let mut lowering = Lowering {
            unit: self,
            program: Program::default(),
            variables: HashMap::new(),
            functions: definitions
                .iter()
                .zip(0..)
                .map(|(&(decl, _), nth)| (decl, FunctionId::new(nth)))
                .collect(),
            threadprivate: directives.filter(|omp| omp.construct() == "threadprivate").collect(),
            reentered: self
                .statements
                .within(0..usize::MAX)
                .filter_map(|&stmt| self.earlier_target(stmt))
                .collect(),
            owner: None,
        };
        let with_variants = self.functions_with_variants();
        for (decl, body) in definitions {
            lowering.owner = Some(decl);
            let function = Function {
                parameters: self
                    .parameters(decl)
                    .iter()
                    .map(|&parameter| lowering.variable(parameter))
                    .collect(),
                body: Some(lowering.bare_statement(body)).filter(|_| {
                    self.check_readable(self.extent(body)).is_ok()
                        && !with_variants.contains(self.name(decl).as_bytes())
                }),
                is_exported: self.tree[decl].linkage == Linkage::External,
                is_main: self.name(decl) == "main",
            };
            lowering.program.functions.add(function);
        }
        lowering.program
    }

    /// Under `declare variant`, a call may go to another function.
    fn functions_with_variants(&self) -> HashSet<&[u8]> {
        let declares = |pragma: &&Pragma| {
            Clauses::parse(&pragma.text).is_some_and(|omp| omp.names().take(2).eq(["declare", "variant"]))
        };
        let name = |pragma: &Pragma| {
            (self.token_index(pragma.line.span.start)..self.tokens.len())
                .find(|&at| self.word(at + 1) == b"(")
        };
        self.source.pragmas.iter().filter(declares).filter_map(name).map(|at| self.word(at)).collect()
    }

    fn earlier_target(&self, stmt: StmtId) -> Option<StmtId> {
        let C::Goto(label) = self.tree[stmt] else { return None };
        self.tree[label].stmt.filter(|&target| self.start(target) <= self.start(stmt))
    }

    fn scalar(&self, ty: TypeId) -> Option<Scalar> {
        match self.kind(ty) {
            TypeKind::Atomic(inner) => self.scalar(inner),
            TypeKind::Pointer(_) => Some(Scalar::Pointer),
            TypeKind::Bool | TypeKind::Int(_) | TypeKind::Enum(_) => Some(Scalar::Integer),
            TypeKind::Float(_) | TypeKind::Complex(_) => Some(Scalar::Real),
            _ => None,
        }
    }
}

impl Lowering<'_> {
    fn variable(&mut self, decl: DeclId) -> VariableId {
        if let Some(&id) = self.variables.get(&decl) {
            return id;
        }
        let (unit, declared, name) = (self.unit, &self.unit.tree[decl], self.unit.name(decl));
        let is_threadprivate = |omp: &Clauses| omp.sharing(&name) == Some(Sharing::PerThread);
        let storage = match declared.duration {
            StorageDuration::Automatic => Storage::Automatic,
            StorageDuration::Static if !self.threadprivate.iter().any(is_threadprivate) => Storage::Static,
            StorageDuration::Static | StorageDuration::Thread => Storage::Thread,
        };
        let entries =
            declared.init.iter().filter(|_| storage == Storage::Static).flat_map(|&list| &unit.tree[list]);
        let integers = entries.filter(|entry| {
            !entry.is_bit_field() && unit.scalar(unit.tree[entry.value].ty) == Some(Scalar::Integer)
        });
        let initial = integers.filter_map(|entry| {
            Some((entry.offset as i64, unit.integer_constant(entry.value)?.try_into().ok()?))
        });
        let id = self.program.variables.add(Variable {
            storage,
            scalar: unit.scalar(declared.ty),
            is_addressed: false,
            is_exported: declared.linkage == Linkage::External,
            is_read_only: unit.is_qualified(unit.dimensions(declared.ty).1, Qualifiers::CONST),
            initial: initial.collect(),
            name,
        });
        self.variables.insert(decl, id);
        id
    }

    /// With the directives before it.
    fn statement(&mut self, stmt: StmtId) -> Stmt {
        self.under(self.unit.pragmas_ending_at(self.unit.extent(stmt).start), Some(stmt))
    }

    /// The directives that stand last in a block.
    fn closing_directives(&mut self, block: StmtId) -> Stmt {
        self.under(self.unit.pragmas_ending_at(self.unit.extent(block).end.saturating_sub(1)), None)
    }

    fn bare_statement(&mut self, stmt: StmtId) -> Stmt {
        let tree = &self.unit.tree;
        match tree[stmt] {
            C::Empty => nothing(),
            C::Expr(expr) => Stmt::Expr(self.value(expr)),
            C::Block(list) => {
                let mut all = tree[list].iter().map(|&inner| self.statement(inner)).collect_vec();
                all.push(self.closing_directives(stmt));
                Stmt::Block(all)
            }
            C::Decls(list) => {
                Stmt::Block(tree[list].iter().flat_map(|&decl| self.declaration(decl)).collect())
            }
            C::If { cond, then, otherwise } => {
                let branches =
                    [self.statement(then), otherwise.map_or_else(nothing, |other| self.statement(other))];
                Stmt::If(self.value(cond), Box::new(branches))
            }
            C::While { cond, body } | C::DoWhile { cond, body } => Stmt::Loop(Box::new(Loop {
                init: nothing(),
                test: self.value(cond),
                step: Expr::Integer(0),
                body: self.statement(body),
                tests_first: matches!(tree[stmt], C::While { .. }),
            })),
            C::For { init, cond, step, body } => Stmt::Loop(Box::new(Loop {
                init: init.map_or_else(nothing, |init| self.bare_statement(init)),
                test: cond.map_or(Expr::Integer(1), |cond| self.value(cond)),
                step: step.map_or(Expr::Integer(0), |step| self.value(step)),
                body: self.statement(body),
                tests_first: true,
            })),
            C::Switch { cond, body, .. } => Stmt::Switch(self.value(cond), self.arms(body)),
            C::Label { label, body } if !self.reentered.contains(&stmt) => {
                Stmt::Block(vec![Stmt::Label(label.index()), self.statement(body)])
            }
            C::Case { body, .. } | C::Default { body } | C::Label { body, .. } => {
                Stmt::Block(vec![Stmt::Reentry, self.statement(body)])
            }
            C::Goto(label) if tree[label].stmt.is_some_and(|target| !self.reentered.contains(&target)) => {
                Stmt::Goto(label.index())
            }
            C::Goto(_) | C::IndirectGoto(_) => Stmt::Stop,
            // Assembly may do whatever a jump to here could.
            C::Asm(_) | C::Error => Stmt::Reentry,
            C::Break => Stmt::Break,
            C::Continue => Stmt::Continue,
            C::Return(value) => Stmt::Return(value.map(|value| self.value(value))),
        }
    }

    fn declaration(&mut self, decl: DeclId) -> Vec<Stmt> {
        let (unit, declared) = (self.unit, &self.unit.tree[decl]);
        if declared.kind != DeclKind::Object || declared.duration != StorageDuration::Automatic {
            return vec![];
        }
        let variable = self.variable(decl);
        let stores = declared.init.iter().flat_map(|&list| &unit.tree[list]).map(|entry| {
            let address =
                Expr::binary(BinaryOp::Add, Expr::Address(variable), Expr::Integer(entry.offset as i64));
            let target = unit.reference_to(address, unit.tree[entry.value].ty, unit.declared_at(decl));
            let target = Reference {
                variable: Some(variable),
                scalar: target.scalar.filter(|_| !entry.is_bit_field()),
                ..target
            };
            Stmt::Expr(Expr::Store(target, Box::new(self.value(entry.value))))
        });
        [Stmt::Declare(variable)].into_iter().chain(stores).collect()
    }

    /// A `case` that lies deeper than the body's own block is left to be a label.
    fn arms(&mut self, body: StmtId) -> Vec<Arm> {
        let (unit, mut arms) = (self.unit, Vec::<Arm>::new());
        let is_block = matches!(unit.tree[body], C::Block(_));
        for mut stmt in if is_block { unit.children(body) } else { vec![body] } {
            while let C::Case { body, .. } | C::Default { body } = unit.tree[stmt] {
                let ending = self.under(unit.pragmas_ending_at(unit.extent(stmt).start), None);
                if let Some(previous) = arms.last_mut() {
                    previous.body.push(ending);
                }
                let values = match unit.tree[stmt] {
                    C::Case { case, .. } => {
                        Some([unit.tree[case].low, unit.tree[case].high].map(|end| end as i64))
                    }
                    _ => None,
                };
                arms.push(Arm { values, body: vec![] });
                stmt = body;
            }
            if let Some(arm) = arms.last_mut() {
                arm.body.push(self.statement(stmt));
            }
        }
        if let Some(last) = arms.last_mut().filter(|_| is_block) {
            last.body.push(self.closing_directives(body));
        }
        arms
    }
}

fn nothing() -> Stmt {
    Stmt::Block(vec![])
}
