//! Translates a loop for analysis alone, leaving out what stands in the way.
//!
//! Nothing is generated from a sketch. It shows what the rest of a loop does, and so whether a call or
//! a jump is all that is wrong with it.

use std::collections::BTreeSet;
use std::ops::Range;

use ir::{Errno, ExprKind, MathFunction, Nest, Node, Position, Reason, Refusal, Sketch, walk};
use itertools::Itertools;
use rucc_sema::{ExprId, ExprKind as C, Stmt, StmtId};

use super::translate::{Lessons, Result, Translator};
use super::{Site, Unit};

/// Each costs one more translation.
const MAX_OMISSIONS: usize = 8;

impl Unit<'_> {
    /// A loop, or several that follow one another, whatever their surroundings and `without` the statement at a place.
    pub fn sketch(&self, sites: &[Site], without: Option<Position>) -> Result<Sketch> {
        let holder = |at: u32| sites.iter().find(|site| site.span.contains(&(at as usize)));
        sites.iter().try_for_each(|site| self.check_readable(site.span.clone()))?;
        // Other threads and `default(none)` matter only to generated code.
        let sites = &sites.iter().map(|site| Site { in_openmp: false, ..site.clone() }).collect_vec();
        let site = &sites[0];
        let mut omitted = BTreeSet::from_iter(without.and_then(|at| self.simple_statement(at)));
        let statements = self.statements(sites).into_iter().map(|it| it.span).collect();
        let mut sketch = Sketch { statements, ..Sketch::default() };
        sketch.nest = loop {
            let lessons = || Lessons { omitted: Some(omitted.clone()), ..Lessons::default() };
            let attempt = |rotating| self.attempt(sites, rotating, lessons());
            let rotating = (sites.len() == 1)
                .then(|| attempt(true).ok())
                .flatten()
                .filter(|nest| nest.rotation.is_some());
            let refusal = match rotating.map_or_else(|| attempt(false), Ok) {
                Ok(nest) => break nest,
                Err(refusal @ Refusal { reason: Reason::TooLarge { .. }, .. }) => return Err(refusal),
                Err(refusal) => self.at_call(refusal.clone(), holder(refusal.at.0).unwrap_or(site)),
            };
            let is_direct = matches!(refusal.reason, Reason::Call(_) | Reason::Jump(_));
            let mut places =
                is_direct.then_some(refusal.at).into_iter().chain(self.simple_statement(refusal.at));
            let Some(place) = places.find(|at| omitted.len() < MAX_OMISSIONS && !omitted.contains(at)) else {
                return Err(sketch.obstacles.into_iter().next().unwrap_or(refusal));
            };
            omitted.insert(place);
            let left = self.loop_around(refusal.at).filter(|_| refusal.reason == Reason::Jump("break"));
            match left.filter(|&at| at != site.at()) {
                Some(inner) => sketch.left_early.push(inner),
                None if sketch.obstacles.iter().any(|it| it.at == refusal.at) => {}
                None => sketch.obstacles.push(refusal),
            }
        };
        sketch.placeholders = self.placeholders(&sketch.nest);
        self.start_from_constants(&mut sketch.nest, site);
        Ok(sketch)
    }

    /// Where the innermost statement of a kind that holds a place begins.
    fn statement_around(&self, at: Position, is_wanted: impl Fn(StmtId) -> bool) -> Option<Position> {
        let earlier = self.statements.within(0..at.0 as usize + 1).rev().filter(|&&it| is_wanted(it));
        let around = earlier.map(|&it| self.extent(it)).find(|span| span.contains(&(at.0 as usize)));
        around.map(|span| Position(span.start as u32))
    }

    fn simple_statement(&self, at: Position) -> Option<Position> {
        self.statement_around(at, |it| matches!(self.tree[it], Stmt::Expr(_)))
    }

    fn loop_around(&self, at: Position) -> Option<Position> {
        self.statement_around(at, |it| self.is_loop(it))
    }

    fn placeholders(&self, nest: &Nest) -> BTreeSet<Position> {
        let is_bare = |at: &Position| {
            let mut declared = self.declarations.within(at.0 as usize..at.0 as usize + 1);
            declared.any(|&it| self.tree[it].init.is_none())
        };
        walk(&nest.body).filter_map(Node::as_assign).map(|it| it.target.at).filter(is_bare).collect()
    }

    /// Blames what is wrong inside an inlined function on its call, unless that is a call itself.
    fn at_call(&self, refusal: Refusal, site: &Site) -> Refusal {
        let is_in = |span: &Range<usize>, at: Position| span.contains(&(at.0 as usize));
        if is_in(&site.span, refusal.at) || matches!(refusal.reason, Reason::Call(_) | Reason::Jump("break"))
        {
            return refusal;
        }
        let call = self.expressions_in(site.span.clone()).find_map(|it| {
            let C::Call { callee, .. } = self.tree[it].kind else { return None };
            let body = self.tree[self.variable(self.unconverted(callee))?].body?;
            is_in(&self.extent(body), refusal.at).then(|| self.refuse_call(callee))
        });
        call.unwrap_or(refusal)
    }
}

impl Translator<'_> {
    pub(super) fn is_sketching(&self) -> bool {
        self.lessons.omitted.is_some()
    }

    /// Whether the statement or call at this place is to be left out.
    pub(super) fn omits(&self, at: Position) -> bool {
        self.lessons.omitted.as_ref().is_some_and(|all| all.contains(&at))
    }

    /// What stands for an omitted call: some function of the numbers among its arguments.
    pub(super) fn opaque_call(&mut self, arguments: &[ExprId]) -> Result<ExprKind> {
        let unit = self.unit;
        let numbers = arguments.iter().filter(|&&it| unit.arithmetic(unit.tree[it].ty).is_some());
        let values = numbers.map(|&it| self.value(it)).collect::<Result<_>>()?;
        Ok(ExprKind::Call(MathFunction { name: "call", errno: Errno::Never }, values))
    }
}
