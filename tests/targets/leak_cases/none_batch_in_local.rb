# Not a leak: a consumer collects ids in a local variable, and begins a new Array after each commit.
def consume
  ids = Array.new(3_000) { _1 }
  (1..).each do |count|
    20.times { ids << count }
    ids = [] if count % 700 == 150
    GC.start(full_mark: false) if count % 10 == 0
    (puts "ready"; $stdout.flush) if count == 20
    sleep 0.02
  end
end

consume
