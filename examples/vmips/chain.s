; The add takes each product as it appears, unless chaining is off.
        MULVV.D  V1,Va,Vb
        ADDVV.D  V2,V1,Vc
