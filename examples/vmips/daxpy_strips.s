; Y = a * X + Y for any n and any MVL. The odd strip goes first. Try --param n=66.
        L.D      F0,a
        LI       R1,#n          ; the elements that remain
        LI       R2,#mvl
        DMOD     R3,R1,R2       ; the length of this strip
Strip:  MTC1     VLR,R3
        LV       V1,Rx
        MULVS.D  V2,V1,F0
        LV       V3,Ry
        ADDVV.D  V4,V2,V3
        SV       V4,Ry
        DSLL     R4,R3,#3
        DADDU    Rx,Rx,R4
        DADDU    Ry,Ry,R4
        DSUBU    R1,R1,R3
        MOV      R3,R2
        BNEZ     R1,Strip
