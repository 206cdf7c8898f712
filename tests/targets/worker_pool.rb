# A master with two workers that each keep 500 objects when they get SIGUSR1.
$stdout.sync = true
Kept = Class.new
KEPT = []

workers = Array.new(2) do
  fork do
    trap(:USR1) do
      500.times { KEPT << Kept.new } # @kept
      puts 'done'
    end
    puts Process.pid
    sleep
  end
end
at_exit { Process.kill(:KILL, *workers) }
$stdin.read
