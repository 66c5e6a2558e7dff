//! Lvalues of C to inputs, scalars and accesses.

use ir::{
    Access, Array, ArrayId, ArrayKind, BinaryOp, Expr, ExprKind, Index, Origin, Place, Position, Reason,
    Type, Var, VarId, VarKind,
};
use rucc_ast::UnaryOp as Unary;
use rucc_sema::{DeclId, ExprId, ExprKind as C, Linkage, StorageDuration};
use rucc_types::{Qualifiers, TypeId, TypeKind};

use super::translate::{Binding, Inlined, Purpose, Result, Translator, unsupported};

const MAX_PROMOTED: i128 = 8;

/// An lvalue that is the same object throughout the nest, and that the code around it can spell.
#[derive(Clone, PartialEq)]
pub(super) struct Path {
    pub origin: Origin,
    pub ty: TypeId,
    /// The variable, if it is no more than that.
    pub decl: Option<DeclId>,
    /// Whether it is part of a struct that an inlined function took by value, and so must not change.
    pub copied: bool,
}

impl Path {
    /// One that is more than a variable, so that a store through a pointer might change it.
    fn in_memory(place: Place, ty: TypeId) -> Self {
        Self { origin: Origin { place, addressable: true }, ty, decl: None, copied: false }
    }

    pub fn place(&self) -> &Place {
        &self.origin.place
    }
}

/// Tells a variable or member from all others that the nest uses.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Key {
    Outside(Place),
    /// By the number of its declaration.
    Local(usize),
}

#[derive(Clone)]
pub(super) enum Lvalue {
    Fixed(Path),
    /// A variable that is declared in the nest or in an inlined function.
    Local(DeclId),
    Element(Element),
    /// A temporary, or a member of one.
    Scalar(ArrayId),
    /// A struct that no code outside the nest sees.
    Members(Vec<Lvalue>),
}

impl Lvalue {
    /// The scalars that make up a temporary, in order.
    pub fn scalars(&self) -> Vec<ArrayId> {
        match self {
            Self::Scalar(scalar) => vec![*scalar],
            Self::Members(members) => members.iter().flat_map(Self::scalars).collect(),
            _ => vec![],
        }
    }

    /// The array or pointer and the subscript, if it is `a[i]`.
    pub fn in_array(self) -> Option<(Root, Expr)> {
        let Self::Element(Element { root, route, mut subscripts }) = self else { return None };
        (route == [Projection::Index]).then(|| (root, subscripts.remove(0)))
    }

    /// The same, for an `a` from outside the nest.
    pub fn in_plain_array(self) -> Option<(Path, Expr)> {
        if let (Root::Outside(array), index) = self.in_array()? { Some((array, index)) } else { None }
    }
}

/// What a chain of subscripts and members selects from an array or a pointer.
#[derive(Clone)]
pub(super) struct Element {
    pub root: Root,
    pub route: Vec<Projection>,
    /// One for each [`Projection::Index`].
    pub subscripts: Vec<Expr>,
}

#[derive(Clone, PartialEq)]
pub(super) enum Root {
    Outside(Path),
    Local(ArrayId),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Projection {
    Index,
    Member(u32),
}

impl Translator<'_> {
    pub(super) fn place(&mut self, lvalue: ExprId) -> Result<Lvalue> {
        let at = self.unit.position(lvalue);
        match self.unit.tree[lvalue].kind {
            C::Decl(decl) if self.is_local(decl) => match self.bindings.get(&decl) {
                Some(Binding::Struct(place)) => Ok(place.clone()),
                _ => Ok(Lvalue::Local(decl)),
            },
            C::Decl(decl) => Ok(Lvalue::Fixed(self.path(decl, at)?)),
            C::Subscript { base, index } => self.offset(base, BinaryOp::Add, index),
            C::Unary { op: Unary::Deref, operand } => self.pointee(operand),
            C::Member { base, field } => {
                let whole = self.place(self.unit.unconverted(base))?;
                self.member(whole, self.unit.tree[base].ty, field, at)
            }
            C::CompoundLiteral(decl) if self.unit.is_struct(self.unit.tree[decl].ty) => {
                self.local_struct(decl, at)
            }
            C::Cond { cond, then, otherwise } => self.chosen_struct(cond, [then, otherwise], at),
            _ => {
                let what = "a string, a literal array or a struct that is assigned inside an expression";
                self.unit.as_call(lvalue).map_or(unsupported(what, at), |call| self.inline_struct(call))
            }
        }
    }

    /// The place of a pointer. If only constants index a table of pointers, each entry is a variable of its own.
    pub(super) fn pointer_place(&mut self, lvalue: ExprId) -> Result<Lvalue> {
        let place = self.place(lvalue)?;
        let Lvalue::Element(Element { root: Root::Outside(table), route, subscripts }) = &place else {
            return Ok(place);
        };
        let index = subscripts[0].as_integer().filter(|_| *route == [Projection::Index]);
        let Some(index) = index.filter(|_| !self.facts.tables.contains(table.place())) else {
            self.facts.tables.insert(table.place().clone());
            return Ok(place);
        };
        let place = self.element_of(table, Index::Constant(index));
        Ok(Lvalue::Fixed(Path::in_memory(place, self.unit.tree[lvalue].ty)))
    }

    pub(super) fn member(
        &mut self,
        whole: Lvalue,
        record: TypeId,
        index: u32,
        at: Position,
    ) -> Result<Lvalue> {
        let (name, ty, _) = self.unit.field(record, index).map_err(|reason| reason.at(at))?;
        match whole {
            Lvalue::Members(mut members) => Ok(members.swap_remove(index as usize)),
            Lvalue::Local(_) | Lvalue::Scalar(_) => Err(self.unit.unsupported_type(record).at(at)),
            Lvalue::Fixed(Path { copied: true, .. })
                if matches!(self.unit.kind(ty), TypeKind::Array { .. }) =>
            {
                Err(self.unit.unsupported_type(record).at(at))
            }
            Lvalue::Fixed(Path { origin, copied, .. }) => {
                Ok(Lvalue::Fixed(Path { copied, ..Path::in_memory(origin.place.member(name), ty) }))
            }
            Lvalue::Element(Element { root: Root::Outside(pointer), route, subscripts })
                if route.len() == 1
                    && self.unit.is_pointer_type(pointer.ty)
                    && subscripts[0].kind == ExprKind::Integer(0) =>
            {
                let record = self.element_of(&pointer, Index::Constant(0));
                Ok(Lvalue::Fixed(Path::in_memory(record.member(name), ty)))
            }
            Lvalue::Element(mut element) => {
                element.route.push(Projection::Member(index));
                Ok(Lvalue::Element(element))
            }
        }
    }

    /// An element that is read before the nest. A pointer to it must not change either.
    fn element_of(&mut self, array: &Path, index: Index) -> Place {
        self.anchor(array);
        array.place().clone().subscripted(index, self.unit.is_pointer_type(array.ty))
    }

    /// A pointer is read once before the nest, so the guard must check that no store can change it.
    pub(super) fn anchor(&mut self, pointer: &Path) {
        if self.unit.is_pointer_type(pointer.ty) && !self.nest.base_pointers.contains(&pointer.origin) {
            self.nest.base_pointers.push(pointer.origin.clone());
        }
    }

    pub(super) fn path(&self, decl: DeclId, at: Position) -> Result<Path> {
        let (unit, declared) = (self.unit, &self.unit.tree[decl]);
        if !self.calls.is_empty() && !unit.is_visible(decl, self.last) {
            return unsupported("a function whose variables cannot be named where it is called", at);
        }
        if unit.is_struct(declared.ty)
            && declared.duration == StorageDuration::Automatic
            && self.whole.is_none()
        {
            self.require_address(decl, at)?;
        }
        let reachable = declared.linkage == Linkage::External || unit.mentions.has_address_taken(decl);
        let addressable = reachable && !unit.is_qualified(declared.ty, Qualifiers::CONST);
        let origin = Origin { place: Place::Variable(unit.name(decl)), addressable };
        Ok(Path { origin, ty: declared.ty, decl: Some(decl), copied: false })
    }

    /// The value of an lvalue.
    pub(super) fn read(&mut self, lvalue: ExprId) -> Result<Expr> {
        let place = self.place(lvalue)?;
        self.read_place(place, self.unit.tree[lvalue].ty, self.unit.position(lvalue))
    }

    pub(super) fn read_place(&mut self, place: Lvalue, ty: TypeId, at: Position) -> Result<Expr> {
        let ty = self.checked_type(&place, ty, at)?;
        let decl = match &place {
            Lvalue::Local(decl) | Lvalue::Fixed(Path { decl: Some(decl), .. }) => Some(*decl),
            _ => None,
        };
        if let Some(&(_, counter)) = self.open.iter().rfind(|(open, _)| decl.is_some() && *open == decl) {
            return Ok(Expr::new(ExprKind::Var(counter), ty));
        }
        if let Some(value) = self.selected(&place) {
            return Ok(Expr::integer(value, ty));
        }
        let unchanging = match &place {
            Lvalue::Local(decl) => match self.bindings.get(decl) {
                Some(Binding::Value(value)) => return Ok(value.clone()),
                _ => None,
            },
            Lvalue::Fixed(path) if self.changes(path) => None,
            Lvalue::Fixed(path) => match self.small_constant(path) {
                Some(value) => return Ok(Expr::integer(value, ty)),
                None => Some(path.origin.clone()),
            },
            Lvalue::Element(element) => self.size_in_memory(element).filter(|_| ty.is_index()),
            Lvalue::Scalar(_) | Lvalue::Members(_) => None,
        };
        match unchanging {
            Some(origin) => Ok(Expr::new(ExprKind::Var(self.input(origin, ty)), ty)),
            None => self.access(place, at).map(|access| self.nest.load(access)),
        }
    }

    pub(super) fn input(&mut self, origin: Origin, ty: Type) -> VarId {
        let (name, known) = (origin.to_string(), self.inputs.entry(origin.place.clone()));
        *known.or_insert_with(|| self.nest.vars.add(Var { name, ty, kind: VarKind::Input(origin) }))
    }

    /// A size such as `*n`, `shape[1]` or `items[k].length`, which is read once before the nest.
    fn size_in_memory(&mut self, element: &Element) -> Option<Origin> {
        let (Root::Outside(path), [Projection::Index, members @ ..], [subscript]) =
            (&element.root, &element.route[..], &element.subscripts[..])
        else {
            return None;
        };
        // Between 64-bit types a conversion changes no address.
        let is_wide =
            matches!(subscript.operands(), [first, ..] if first.ty.bytes == 8 && first.operands().is_empty());
        let index = match if is_wide { subscript.uncast() } else { subscript.widened_from() }.kind {
            ExprKind::Integer(index) => Index::Constant(index),
            ExprKind::Var(var) => match &self.nest.vars[var].kind {
                VarKind::Input(origin) if !origin.place.is_behind_pointer() => {
                    Index::Value(Box::new(origin.place.clone()))
                }
                _ => return None,
            },
            _ => return None,
        };
        let (mut names, mut ty) = (Vec::new(), self.unit.referent(path.ty)?);
        for projection in members {
            let Projection::Member(member) = *projection else { return None };
            let (name, own, _) = self.unit.field(ty, member).ok()?;
            names.push(name);
            ty = own;
        }
        (self.in_index && !self.facts.stored.contains(path.place())).then(|| Origin {
            place: names.into_iter().fold(self.element_of(path, index), Place::member),
            addressable: true,
        })
    }

    /// The element or scalar that an assignment stores to.
    pub(super) fn target(&mut self, lvalue: ExprId) -> Result<Access> {
        let place = self.place(lvalue)?;
        self.target_place(place, self.unit.tree[lvalue].ty, self.unit.position(lvalue))
    }

    pub(super) fn target_place(&mut self, place: Lvalue, ty: TypeId, at: Position) -> Result<Access> {
        self.checked_type(&place, ty, at)?;
        match &place {
            Lvalue::Fixed(path) => self.facts.assigned.insert(path.place().clone()),
            Lvalue::Element(Element { root: Root::Outside(path), .. }) => {
                self.facts.stored.insert(path.place().clone())
            }
            _ => false,
        };
        self.access(place, at)
    }

    pub(super) fn checked_type(&self, place: &Lvalue, ty: TypeId, at: Position) -> Result<Type> {
        let name = || match place {
            Lvalue::Local(decl) => self.unit.name(*decl),
            Lvalue::Fixed(path) | Lvalue::Element(Element { root: Root::Outside(path), .. }) => {
                path.origin.to_string()
            }
            Lvalue::Element(Element { root: Root::Local(array), .. }) | Lvalue::Scalar(array) => {
                self.nest.arrays[*array].name.clone()
            }
            Lvalue::Members(_) => "a struct".into(),
        };
        self.unit.plain_type(ty).map_err(|reason| {
            if let Reason::Volatile(_) = reason { Reason::Volatile(name()) } else { reason }.at(at)
        })
    }

    fn access(&mut self, place: Lvalue, at: Position) -> Result<Access> {
        let array = match place {
            Lvalue::Element(element) => match self.promoted(&element, at)? {
                Some(scalar) => scalar,
                None => return self.element_access(element, at),
            },
            Lvalue::Scalar(scalar) => scalar,
            Lvalue::Members(_) => return Err(Reason::Unreadable.at(at)),
            Lvalue::Fixed(Path { copied: true, .. }) => {
                return unsupported("a struct that changes while a function has a copy of it", at);
            }
            Lvalue::Fixed(path) => {
                self.scalars.insert(Key::Outside(path.place().clone()));
                self.outside_scalar(&path, at)?
            }
            Lvalue::Local(decl) => {
                self.scalars.insert(self.key(decl));
                match self.bindings.get(&decl) {
                    Some(Binding::Scalar(scalar)) => *scalar,
                    _ => return Err(Reason::CounterDisturbed(self.unit.name(decl)).at(at)),
                }
            }
        };
        self.used.push(array);
        Ok(Access::scalar(array, at))
    }

    /// For threads, each element of a stored array is a scalar of its own if only small constants pick them. Such an
    /// array is often a sum or a generator's state, passed by its address.
    fn promoted(&mut self, element: &Element, at: Position) -> Result<Option<ArrayId>> {
        let Root::Outside(array) = &element.root else { return Ok(None) };
        let ty = self.unit.referent(array.ty).filter(|&ty| self.unit.plain_type(ty).is_ok());
        let Some(ty) =
            ty.filter(|_| self.purpose == Purpose::Threads && self.facts.stored.contains(array.place()))
        else {
            return Ok(None);
        };
        let index = element.subscripts[0].as_integer().filter(|index| (0..MAX_PROMOTED).contains(index));
        let Some(index) = index.filter(|_| !self.facts.tables.contains(array.place())) else {
            return Ok(None);
        };
        let place = self.element_of(array, Index::Constant(index));
        self.outside_scalar(&Path::in_memory(place, ty), at).map(Some)
    }

    pub(super) fn key(&self, decl: DeclId) -> Key {
        if self.is_local(decl) {
            Key::Local(decl.index())
        } else {
            Key::Outside(Place::Variable(self.unit.name(decl)))
        }
    }

    pub(super) fn is_local(&self, decl: DeclId) -> bool {
        let unit = self.unit;
        let in_call = |call: &Inlined| {
            unit.parameters(call.function).contains(&decl)
                || unit.body_of(call.function).is_some_and(|body| unit.is_declared_in(decl, &body))
        };
        let is_object = self.whole.as_ref().is_some_and(|whole| whole.outside.contains(&decl));
        unit.is_declared_in(decl, &self.span) && !is_object || self.calls.iter().any(in_call)
    }

    pub(super) fn changes(&self, path: &Path) -> bool {
        self.facts.assigned.contains(path.place())
            || path.decl.is_some_and(|decl| self.unit.mentions.is_assigned(decl, self.span.clone()))
    }

    /// The call of a nest takes the address of each result, and of the members of a struct.
    pub(super) fn require_address(&self, decl: DeclId, at: Position) -> Result<()> {
        match self.purpose != Purpose::Analysis && self.unit.is_register(decl) {
            true => unsupported("a `register` variable that is a struct or is read after the loop", at),
            false => Ok(()),
        }
    }

    /// The storage of a scalar that the nest assigns and that the code around it declares.
    pub(super) fn outside_scalar(&mut self, path: &Path, at: Position) -> Result<ArrayId> {
        self.facts.assigned.extend(self.calls.first().map(|_| path.place().clone()));
        if let Some(&known) = self.outside_scalars.get(path.place()) {
            return Ok(known);
        }
        let element = self.unit.plain_type(path.ty).map_err(|reason| reason.at(at))?;
        let live = path.decl.is_none_or(|decl| self.unit.is_live_after(decl, self.last));
        path.decl.filter(|_| live).map_or(Ok(()), |decl| self.require_address(decl, at))?;
        // The threads of the user's OpenMP construct may share a local variable.
        let shared = self.last.in_openmp || path.decl.is_none_or(|decl| !self.unit.is_unshared(decl));
        let kind = ArrayKind::Scalar { origin: path.origin.clone(), live, shared };
        let array = self.nest.arrays.add(Array::new(path.origin.to_string(), element, kind));
        self.outside_scalars.insert(path.place().clone(), array);
        Ok(array)
    }
}
