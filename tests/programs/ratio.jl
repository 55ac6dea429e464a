# Spends three times as long in heavy() as in light(), by CPU time.
microseconds() = ccall(:clock, Clong, ())

@noinline function heavy(time, sum)
    finish = microseconds() + time
    while microseconds() < finish
        for step in 1:200000; sum = (sum * 31 + step) & 0xffff; end # hot line of heavy
    end
    sum
end

@noinline function light(time, sum)
    finish = microseconds() + time
    while microseconds() < finish
        for step in 1:200000; sum = (sum * 33 + step) & 0xffff; end # hot line of light
    end
    sum
end

function main()
    sum = 1
    for _ in 1:10
        sum = light(20000, heavy(60000, sum))
    end
    sum
end

main()
