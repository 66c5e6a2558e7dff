//! `memset` and `memcpy` of whole elements, as loops.

use ir::{Assign, BinaryOp, Class, Expr, ExprKind, Loop, Node, Refusal, Type, walk};
use itertools::{Itertools, izip};
use rucc_sema::{DeclKind, ExprId, Linkage};

use super::Unit;
use super::calls::CallExpr;
use super::lvalue::{Element, Lvalue, Projection, Root};
use super::translate::{Result, Translator};

impl Unit<'_> {
    /// The name of the function, if the program does not define it.
    pub(super) fn library_function(&self, call: CallExpr) -> Option<String> {
        let (decl, declared) = (call.callee?, &self.tree[call.callee?]);
        let is_from_library = declared.kind == DeclKind::Function
            && declared.linkage == Linkage::External
            && declared.asm_label.is_none()
            && declared.body.is_none_or(|body| self.is_in_system_header(self.extent(body).start));
        // Under a strict `-std=`, names that later standards added belong to the program, unless a header declares
        // them.
        let is_reserved = || {
            let first = || self.words.within(declared.name?, 0..usize::MAX).next();
            !self.source.predefined.has("__STRICT_ANSI__")
                || self.name(decl).starts_with("__")
                || first().is_some_and(|offset| self.is_in_system_header(offset))
        };
        (is_from_library && is_reserved()).then(|| self.name(decl).trim_start_matches("__builtin_").into())
    }

    pub(super) fn is_memory_call(&self, call: CallExpr) -> bool {
        self.library_function(call).is_some_and(|name| name == "memset" || name == "memcpy")
    }
}

impl Translator<'_> {
    pub(super) fn memory_call(&mut self, call: CallExpr) -> Result<()> {
        let refusal = self.unit.refuse_call(call);
        let nodes = self.as_loops(call).ok_or_else(|| refusal.clone())?;
        self.memory_calls.extend(walk(&nodes).filter_map(Node::as_loop).map(|_| refusal.clone()));
        self.out.extend(nodes);
        Ok(())
    }

    /// The library is hard to beat, so these loops only serve to let the loops beside them be optimized together. Gives
    /// the refusal if the nest has no other inner loop.
    pub(super) fn lone_memory_call(&self) -> Option<Refusal> {
        let loops = walk(&self.out).filter_map(Node::as_loop).count();
        let outermost = self.out.iter().filter_map(Node::as_loop).count();
        self.memory_calls.first().cloned().filter(|_| loops == outermost + self.memory_calls.len())
    }

    /// One loop over what the pointer points to, and one for each dimension of that.
    fn as_loops(&mut self, call: CallExpr) -> Option<Vec<Node>> {
        let (unit, at, &[to, from, bytes]) = (self.unit, call.at, call.arguments) else { return None };
        let shape = |pointer| Some(unit.dimensions(unit.referent(unit.tree[unit.uncast(pointer)].ty)?));
        let (lengths, ty) = shape(to)?;
        let rows: Vec<_> = lengths.iter().copied().collect::<Option<_>>()?;
        let mut headers = Vec::new();
        for _ in 0..=rows.len() {
            let name = self.counter_name(if headers.len() < rows.len() { "row" } else { "element" }.into());
            headers.push(Loop::new(self.nest.add_counter(name), Expr::integer(0, Type::LONG), 1, at));
        }
        let counters: Vec<_> =
            headers.iter().map(|header| Expr::new(ExprKind::Var(header.counter), Type::LONG)).collect();
        // A `long double` has bytes that no assignment copies.
        let element = unit.arithmetic(ty).filter(|ty| ty.bytes <= 8 && ty.class != Class::Bool)?;
        let target = self.nth_element(to, &counters)?;
        let target = self.target_place(target, ty, at).ok()?;
        let value = if unit.is_pointer(from) {
            let (_, ty) = shape(from).filter(|(own, _)| *own == lengths)?;
            let source = self.nth_element(from, &counters)?;
            let source = self.read_place(source, ty, at).ok()?;
            Some(source).filter(|source| source.ty == element)?
        } else {
            unit.integer_constant(from).filter(|&byte| byte == 0).map(|_| Expr::integer(0, Type::INT))?
        };
        let size = Some(rows.iter().product::<i64>() * i64::from(element.bytes)).filter(|&size| size > 0)?;
        let count = in_elements(self.index_expr(|this| this.value(bytes)).ok()?, size.into())?;

        // The call evaluates its arguments once, before it stores anything.
        let fixed = target.subscripts.iter().chain(value.operands()).chain([&count]);
        if fixed.flat_map(Expr::loads).any(|load| load.array == target.array) {
            return None;
        }
        let lengths = rows.into_iter().map(|length| Expr::integer(length.into(), Type::LONG));
        let counts = [count].into_iter().chain(lengths).collect_vec();
        let mut body = vec![Node::Assign(Assign::new(target, value.cast(element)))];
        for (header, counter, count) in izip!(headers, counters, counts).rev() {
            let condition = Expr::binary(BinaryOp::Less, counter.cast(count.ty), count);
            body = vec![Node::Loop(Loop { condition, body, ..header })];
        }
        Some(body)
    }

    fn nth_element(&mut self, pointer: ExprId, counters: &[Expr]) -> Option<Lvalue> {
        let Lvalue::Element(mut element) = self.pointee(self.unit.uncast(pointer)).ok()? else { return None };
        // The library may run on into the next row or member. The guard checks only the rows of the program's arrays.
        let Element { root, route, subscripts } = &mut element;
        let is_checked = matches!(root, Root::Outside(_)) || route.len() == 1;
        let last = subscripts
            .last_mut()
            .filter(|_| is_checked && route.iter().all(|selector| *selector == Projection::Index))?;
        *last = Expr::binary(BinaryOp::Add, last.clone(), counters[0].clone());
        subscripts.extend_from_slice(&counters[1..]);
        route.resize(subscripts.len(), Projection::Index);
        Some(Lvalue::Element(element))
    }
}

/// `bytes / size`, if one factor of `bytes` is plainly a multiple of `size`.
fn in_elements(bytes: Expr, size: i128) -> Option<Expr> {
    match bytes.kind {
        _ if size == 1 => Some(bytes),
        ExprKind::Integer(value) => (value % size == 0).then(|| Expr::integer(value / size, bytes.ty)),
        ExprKind::Binary(BinaryOp::Multiply, sides) => {
            let [left, right] = *sides;
            let divided = |factor: &Expr, other: &Expr| {
                Some(Expr::binary(BinaryOp::Multiply, other.clone(), in_elements(factor.clone(), size)?))
            };
            divided(&right, &left).or_else(|| divided(&left, &right))
        }
        _ => None,
    }
}
