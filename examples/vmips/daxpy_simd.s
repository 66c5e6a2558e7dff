; Y = a * X + Y for 64 elements, four at a time: 5 + 9 * 16 instructions.
        L.D      F0,a
        MOV      F1,F0          ; a .4D operand is four registers
        MOV      F2,F0
        MOV      F3,F0
        DADDIU   R4,Rx,#512     ; just past X
Next:   L.4D     F4,0[Rx]
        MUL.4D   F4,F4,F0
        L.4D     F8,0[Ry]
        ADD.4D   F8,F8,F4
        S.4D     F8,0[Ry]
        DADDIU   Rx,Rx,#32
        DADDIU   Ry,Ry,#32
        DSUBU    R20,R4,Rx
        BNEZ     R20,Next
