; Y = a * X + Y for 64 elements, one at a time: 2 + 9 * 64 instructions.
        L.D      F0,a
        DADDIU   R4,Rx,#512     ; just past X
Next:   L.D      F2,0(Rx)
        MUL.D    F2,F2,F0
        L.D      F4,0(Ry)
        ADD.D    F4,F4,F2
        S.D      F4,0(Ry)
        DADDIU   Rx,Rx,#8
        DADDIU   Ry,Ry,#8
        DSUBU    R20,R4,Rx      ; the bytes that remain
        BNEZ     R20,Next
