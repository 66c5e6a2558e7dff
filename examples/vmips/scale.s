; A = B * s for 200 elements: a strip of 8, then three of 64.
        DADDIU   R3,Rb,#1600    ; just past B
        LI       R1,#8
Strip:  MTC1     VLR,R1
        LV       V1,Rb
        MULVS.D  V2,V1,Fs
        SV       Ra,V2
        DSLL     R2,R1,#3
        DADDU    Ra,Ra,R2
        DADDU    Rb,Rb,R2
        LI       R1,#64
        BNE      Rb,R3,Strip
