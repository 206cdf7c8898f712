# frozen_string_literal: true

module Bench
  # The CPU that Redmine needs with a profiler, as a ratio to what it needs without.
  #
  # A machine's speed drifts by several percent within seconds, far more than is to be resolved. So
  # two servers share one CPU and get each request in turn, one of them profiled: the drift falls on
  # both. Halfway through a round the profiler moves to the other server and the same requests are
  # sent again, which cancels whatever makes one process faster than its twin.
  #
  # Both servers begin each half with a full GC that is not measured, so that the same requests
  # bring on the same collections in each. Those are measured. Major collections become rarer than
  # in real use, which shrinks the baseline and so does not flatter memprof.
  #
  # With `fine`, both get each request at once and take turns every few milliseconds. That leaves a
  # fifth of the noise, but adds about a tenth to both, since each evicts the other from the caches.
  # The CPU of memprof's own process is then part of the ratio.
  class RedmineCpu
    # `keeper` is the keeper's CPU time, and `collections` counts GCs with and without the profiler.
    Half = Struct.new(:profiled, :plain, :keeper, :collections)
    # `settle` requests go unmeasured after each attach. Both counts are whole cycles of the mix.
    Plan = Struct.new(:rounds, :settle, :requests)

    PLAN = Plan.new(12, 10, 30)
    PEER_PLAN = Plan.new(3, 10, 10)
    # Another benchmark's own modes get no control and fewer rounds, to stay within two minutes.
    SHORT_PLAN = Plan.new(6, 10, 30)
    WARM_PLAN = Plan.new(4, 80, 80)
    FINE_PLAN = Plan.new(10, 10, 50)
    FINE_SLICE = 0.010
    QUICK_PLAN = Plan.new(2, 10, 10)

    def initialize(report, quick:, modes: MODES, fine: false)
      @fine = fine
      @report = report
      @modes = modes
      @quick = quick
      @random = Random.new(1)
    end

    def run
      @report.heading('Redmine: server CPU')
      Server.open(count: 2) do |*servers|
        servers.each { |server| Machine.set_time_slice(server.pid, FINE_SLICE) } if @fine
        send_to_both(servers, 0...(@quick ? 30 : warm_up))
        # The peers come last, since they leave the heap larger.
        profilers = [*(NO_PROFILER unless short?), *@modes.keys, *@modes.values.filter_map(&:peer)]
        print_table(profilers.to_h { |profiler| [profiler, measure(profiler, servers)] })
      end
    end

    private

    def short?
      !@modes.equal?(MODES)
    end

    def warm_up
      short? ? 100 : 200
    end

    def plan_for(profiler)
      return QUICK_PLAN if @quick
      return FINE_PLAN if @fine
      return WARM_PLAN if profiler == WARM
      return SHORT_PLAN if short? && profiler != DEFAULT

      profiler.is_a?(Peer) ? PEER_PLAN : PLAN
    end

    # Returns the two halves of each round.
    def measure(profiler, servers)
      plan = plan_for(profiler)
      warn "bench: #{plan.rounds} rounds of #{profiler.name}"
      Array.new(plan.rounds) do |round|
        first = round * (plan.settle + plan.requests)
        order = round.even? ? servers : servers.reverse
        [order, order.reverse].map { |pair| half(profiler, pair, plan, first) }
      end
    end

    # Profiles the first server of the pair.
    def half(profiler, pair, plan, first)
      profiler.record(pair.first) do
        allocated_before = Integer(pair.first.ask('allocated'))
        keeper = profiler.keeper_pid(pair.first) if profiler.is_a?(Memprof)
        pair.each { |server| server.ask('collect') }
        send_to_both(pair, first...(first + plan.settle))

        measured = (first + plan.settle)...(first + plan.settle + plan.requests)
        time_requests(pair, measured, keeper).tap do
          check(profiler, pair.first, allocated_before) if keeper
        end
      end
    end

    def time_requests(pair, numbers, keeper)
      pids = [*pair.map(&:pid), *keeper]
      cpu = nil
      collections = increase(-> { pair.map { |server| Integer(server.ask('collections')) } }) do
        cpu = increase(-> { pids.map { |pid| Machine.cpu_seconds(pid) } }) do
          send_to_both(pair, numbers)
        end
      end
      Half.new(*cpu.values_at(0, 1, 2), collections)
    end

    # How much each of a gauge's readings goes up while the block runs.
    def increase(gauge)
      before = gauge.call
      yield
      gauge.call.zip(before).map { |now, earlier| now - earlier }
    end

    def send_to_both(servers, numbers)
      numbers.each do |number|
        order = servers.shuffle(random: @random)
        next order.each { |server| server.request(number) } unless @fine

        order.map { |server| Thread.new { server.request(number) } }.each(&:join)
      end
    end

    def check(memprof, server, allocated_before)
      expected = Integer(server.ask('allocated')) - allocated_before
      memprof.check_count('objects', memprof.report(server).dig('objects', 'allocated'), expected)
    end

    def print_table(results)
      first, rounds = results.first
      milliseconds = Statistics.mean(rounds.flatten.map(&:plain)) * 1000 / plan_for(first).requests
      @report.text(format('A request takes %.1f ms of CPU with no profiler. ', milliseconds) +
                   "The keeper's CPU is #{@fine ? 'part of' : 'outside'} the ratio, and given as a share of that.")
      @report.table(['Profiler', 'CPU', '95% interval', 'Requests', 'GCs on/off', 'Keeper',
                     'Limit', 'Goal'],
                    results.map { |result| row(*result) })
    end

    def row(profiler, rounds)
      halves = rounds.flatten
      ratio = Statistics.ratio(rounds.map { |round| round_ratio(round) })
      [profiler.name, format('%.3fx', ratio.value), format('%.3f to %.3f', ratio.low, ratio.high),
       halves.size * plan_for(profiler).requests,
       halves.map(&:collections).transpose.map(&:sum).join('/'),
       *(@modes.key?(profiler) ? memprof_cells(@modes[profiler], ratio, halves) : [])]
    end

    def round_ratio(halves)
      Statistics.geometric_mean(halves.map { |half| (half.profiled + (@fine ? half.keeper : 0)) / half.plain })
    end

    def memprof_cells(mode, ratio, halves)
      limit = mode.redmine_limit
      goal = mode.redmine_goal
      [format('%.2f%%', 100 * halves.sum(&:keeper) / halves.sum(&:plain)),
       "#{limit}x #{@report.verdict(ratio.value <= limit)}#{doubt(ratio, limit)}",
       goal && "#{goal}x #{ratio.value <= goal ? 'met' : 'missed'}#{doubt(ratio, goal)}"]
    end

    def doubt(ratio, bound)
      ', within noise' if bound.between?(ratio.low, ratio.high)
    end
  end
end
