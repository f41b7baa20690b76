//! Runs a seccomp filter, which is a classic BPF program, as the kernel would.

use libc::{
    BPF_ABS, BPF_ADD, BPF_ALU, BPF_AND, BPF_DIV, BPF_IMM, BPF_JA, BPF_JEQ, BPF_JGE, BPF_JGT,
    BPF_JMP, BPF_JSET, BPF_LD, BPF_LDX, BPF_LEN, BPF_LSH, BPF_MEM, BPF_MEMWORDS, BPF_MISC, BPF_MUL,
    BPF_NEG, BPF_OR, BPF_RET, BPF_RSH, BPF_ST, BPF_STX, BPF_SUB, BPF_X, BPF_XOR,
};

const BPF_A: u32 = 0x10;
const BPF_TXA: u32 = 0x80;

/// A `struct sock_filter`: a code, where to jump if true and if false, and a constant.
pub(super) type Instruction = [u8; 8];

/// What the program returns for a `struct seccomp_data`. Returns `None` if the kernel would refuse it.
pub(super) fn run(program: &[Instruction], data: &[u32; 16]) -> Option<u32> {
    let (mut a, mut x, mut memory) = (0_u32, 0_u32, [0; BPF_MEMWORDS as usize]);
    let mut next = 0;
    loop {
        let &[code, 0, if_true, if_false, ref constant @ ..] = program.get(next)? else {
            return None;
        };
        let (code, k) = (u32::from(code), u32::from_le_bytes(*constant));
        let operand = if code & BPF_X == 0 { k } else { x };
        next += 1;
        match (code & 7, code & 0xf0) {
            (class @ (BPF_LD | BPF_LDX), _) => {
                let value = match code & !7 {
                    BPF_IMM => k,
                    BPF_ABS if k % 4 == 0 => *data.get(k as usize / 4)?,
                    BPF_MEM => *memory.get(k as usize)?,
                    BPF_LEN => size_of_val(data) as u32,
                    _ => return None,
                };
                *(if class == BPF_LD { &mut a } else { &mut x }) = value;
            }
            (BPF_ST, 0) => *memory.get_mut(k as usize)? = a,
            (BPF_STX, 0) => *memory.get_mut(k as usize)? = x,
            (BPF_ALU, BPF_DIV) if operand == 0 => return Some(0),
            (BPF_ALU, operation) => a = compute(operation, a, operand)?,
            (BPF_JMP, BPF_JA) => next += k as usize,
            (BPF_JMP, test) => {
                let is_true = compare(test, a, operand)?;
                next += usize::from(if is_true { if_true } else { if_false });
            }
            (BPF_RET, 0) => return Some(k),
            (BPF_RET, BPF_A) => return Some(a),
            (BPF_MISC, 0) => x = a,
            (BPF_MISC, BPF_TXA) => a = x,
            _ => return None,
        }
    }
}

fn compute(operation: u32, a: u32, operand: u32) -> Option<u32> {
    Some(match operation {
        BPF_ADD => a.wrapping_add(operand),
        BPF_SUB => a.wrapping_sub(operand),
        BPF_MUL => a.wrapping_mul(operand),
        BPF_DIV => a.checked_div(operand)?,
        BPF_OR => a | operand,
        BPF_AND => a & operand,
        BPF_XOR => a ^ operand,
        BPF_LSH => a.wrapping_shl(operand),
        BPF_RSH => a.wrapping_shr(operand),
        BPF_NEG => a.wrapping_neg(),
        _ => return None,
    })
}

fn compare(test: u32, a: u32, operand: u32) -> Option<bool> {
    Some(match test {
        BPF_JEQ => a == operand,
        BPF_JGT => a > operand,
        BPF_JGE => a >= operand,
        BPF_JSET => a & operand != 0,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run_on(number: u32, program: &[(u32, u8, u8, u32)]) -> Option<u32> {
        let encode = |&(code, if_true, if_false, k): &(u32, u8, u8, u32)| {
            let word = u64::from(code) | u64::from(if_true) << 16 | u64::from(if_false) << 24;
            (word | u64::from(k) << 32).to_le_bytes()
        };
        let mut data = [0; 16];
        data[0] = number;
        run(&Vec::from_iter(program.iter().map(encode)), &data)
    }

    #[test]
    fn takes_the_branch_that_the_data_chooses() {
        let program = [
            (BPF_LD | BPF_ABS, 0, 0, 0),
            (BPF_JMP | BPF_JGE, 0, 3, 10),
            (BPF_JMP | BPF_JSET, 0, 1, 1),
            (BPF_RET, 0, 0, 100),
            (BPF_JMP | BPF_JA, 0, 0, 1),
            (BPF_RET, 0, 0, 200),
            (BPF_RET | BPF_A, 0, 0, 0),
        ];
        let results = [9, 10, 11].map(|number| run_on(number, &program));
        assert_eq!(results, [200, 10, 100].map(Some));
    }

    #[test]
    fn computes_with_both_registers_and_the_memory() {
        let program = [
            (BPF_LD | BPF_ABS, 0, 0, 0),
            (BPF_ST, 0, 0, 5),
            (BPF_LD | BPF_LEN, 0, 0, 0),
            (BPF_LDX | BPF_MEM, 0, 0, 5),
            (BPF_ALU | BPF_DIV | BPF_X, 0, 0, 0),
            (BPF_ALU | BPF_LSH, 0, 0, 4),
            (BPF_ALU | BPF_XOR | BPF_X, 0, 0, 0),
            (BPF_RET | BPF_A, 0, 0, 0),
        ];
        assert_eq!(run_on(2, &program), Some(32 << 4 ^ 2));
        assert_eq!(run_on(0, &program), Some(0));
    }

    #[test]
    fn a_malformed_program_has_no_result() {
        assert_eq!(run_on(0, &[(BPF_LD | BPF_ABS, 0, 0, 0)]), None);
        let outside = [(BPF_LD | BPF_ABS, 0, 0, 64), (BPF_RET, 0, 0, 1)];
        assert_eq!(run_on(0, &outside), None);
    }
}
