-- For wrk: posts the file and content type given after "--", and ends with one line of figures.
function init(args)
    local file = assert(io.open(args[1], "rb"))
    wrk.method = "POST"
    wrk.body = file:read("*a")
    wrk.headers["Content-Type"] = args[2]
    file:close()
end

function done(summary, latency)
    local e = summary.errors
    print(summary.requests / summary.duration * 1e6, latency:percentile(50), latency:percentile(99),
        latency.max, e.connect + e.read + e.write + e.status + e.timeout)
end
