//! Builds a module from a listing, and shows what a plan does to it.

use fntrace_patcher::{
    Body, BodyKind, Edit, Module, Outcome, Patches, Place, Placement, Plan, Request, Section,
    Survey,
};

pub(crate) const CODE: u64 = 0x1000;
pub(crate) const PLT: u64 = 0x2000;
pub(crate) const DATA: u64 = 0x3000;
pub(crate) const SLOT: u64 = 0x4000;
pub(crate) const STUBS: u64 = 0x7ff0;
pub(crate) const BIAS: u64 = 0x7f00_0000_0000;
/// Where the first stub starts, and its body if it has a hook.
pub(crate) const STUB: u64 = STUBS + 32;
pub(crate) const BODY: u64 = STUB + 18;

/// The bytes of a listing: hexadecimal pairs, with the disassembly after a `;`.
pub(crate) fn hex(listing: &str) -> Vec<u8> {
    let lines = listing.lines().map(|line| line.split(';').next().unwrap());
    let byte = |pair| u8::from_str_radix(pair, 16).unwrap();
    lines.flat_map(str::split_whitespace).map(byte).collect()
}

/// An instruction at `address` that ends in a displacement to `target`.
pub(crate) fn relative(opcode: &str, address: u64, target: u64) -> Vec<u8> {
    let mut bytes = hex(opcode);
    let end = address + bytes.len() as u64 + 4;
    bytes.extend((target.wrapping_sub(end) as u32).to_le_bytes());
    bytes
}

pub(crate) fn jump(address: u64, target: u64) -> (u64, Vec<u8>) {
    (address, relative("e9", address, target))
}

pub(crate) fn moved(original: u64, stack_bytes: u8) -> Option<Place> {
    Some(Place::Moved {
        original,
        stack_bytes,
    })
}

#[derive(Default)]
pub(crate) struct Sample {
    code: Vec<u8>,
    bodies: Vec<Body>,
    pub(crate) plt: Vec<u8>,
    pub(crate) data: Vec<u8>,
    pub(crate) landings: Vec<u64>,
    pub(crate) sleds: Vec<u64>,
    pub(crate) focus: Option<Vec<std::ops::Range<u64>>>,
    pub(crate) has_type_ids: bool,
    pub(crate) position_dependent: bool,
    pub(crate) probes: Vec<fntrace_patcher::Probe>,
}

impl Sample {
    /// A module with one function, at `CODE`.
    pub(crate) fn new(listing: &str) -> Self {
        Self::default().function(listing)
    }

    pub(crate) fn function(self, listing: &str) -> Self {
        self.body(BodyKind::Function, listing)
    }

    pub(crate) fn body(mut self, kind: BodyKind, listing: &str) -> Self {
        let (start, size) = (CODE + self.code.len() as u64, hex(listing).len() as u64);
        self.bodies.push(Body { start, size, kind });
        self.gap(listing)
    }

    pub(crate) fn gap(mut self, listing: &str) -> Self {
        self.code.extend(hex(listing));
        self
    }

    pub(crate) fn landing(mut self, address: u64) -> Self {
        self.landings.push(address);
        self
    }

    pub(crate) fn survey(&self) -> Survey<'_> {
        let section = |address, bytes| vec![Section { address, bytes }];
        Survey::new(Module {
            code: section(CODE, &self.code),
            plt: section(PLT, &self.plt),
            data: section(DATA, &self.data),
            bodies: self.bodies.clone(),
            landings: self.landings.clone(),
            sleds: self.sleds.clone(),
            focus: self.focus.clone(),
            has_type_ids: self.has_type_ids,
            import_slots: vec![SLOT],
            position_dependent: self.position_dependent,
            probes: self.probes.clone(),
        })
    }

    pub(crate) fn patch(&self, requests: &[Request]) -> Patched {
        let plan = self.survey().plan(requests);
        let placement = Placement {
            stub_area: STUBS,
            load_bias: BIAS,
            hook: 0x1122_3344_5566_7788,
        };
        let cookie = |request| 0xc0 + request as u32;
        let patches = plan.emit(placement, cookie).unwrap();
        Patched { plan, patches }
    }

    /// Hooks the first function.
    pub(crate) fn hook(&self) -> Patched {
        self.patch(&[Request::Function { entry: CODE }])
    }
}

pub(crate) struct Patched {
    pub(crate) plan: Plan,
    pub(crate) patches: Patches,
}

impl Patched {
    pub(crate) fn outcome(&self) -> Outcome {
        self.plan.outcomes()[0]
    }

    pub(crate) fn edits(&self) -> Vec<(u64, Vec<u8>)> {
        let parts = |edit: &Edit| (edit.address, edit.bytes().to_vec());
        self.patches.edits.iter().map(parts).collect()
    }

    /// The stub area from `address` on.
    pub(crate) fn stubs_from(&self, address: u64) -> &[u8] {
        &self.patches.stubs[(address - STUBS) as usize..]
    }

    pub(crate) fn locate(&self, address: u64) -> Option<Place> {
        self.plan.locate(STUBS, address)
    }
}
