# A master with two workers that leak. A worker takes a title when it gets SIGUSR1.
$stdout.sync = true
LEAK = []

def work(number)
  trap(:USR1) { $0 = "server: worker #{number}" }
  loop do
    100.times { LEAK << 'x' * 100 } # @leak
    sleep 0.05
  end
end

workers = Array.new(2) { |number| fork { work(number) } }
puts 'ready', workers.join(' ')
Process.waitall
