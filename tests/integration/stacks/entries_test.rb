require_relative '../support/integration_test_case'
require_relative '../support/redmine'
require_relative '../support/servers'

# `report --by entry`, with real frameworks.
class EntriesTest < IntegrationTestCase
  include Redmine

  def by_entry(profile, key) = profile['entries'].to_h { _1.values_at('entry', key) }

  # How many Markers were made under each series of the frames that name an action, a job or a task.
  def markers(stacks)
    stacks.select { _1['class'] == 'Marker' }.each_with_object(Hash.new(0)) do |stack, sums|
      sums[stack['frames'].map { _1['method'] }.grep(/\A\((action|job|task) /).reverse.uniq] += stack['allocated']
    end
  end

  def test_actions_jobs_and_tasks
    target = start_ruby('entries/shop.rb')
    saved = File.join(folder, 'saved.memprof')
    memprof!('attach', target.pid, '--stacks', 'all', '-o', saved)
    assert_equal 'done', target.ask('go')
    memprof!('detach', target.pid)

    made = markers(report(saved, '--by', 'stack')['stacks'])
    assert_equal({ ['(action OrdersController#index)'] => 2200, ['(action CartsController#index)'] => 1100,
                   ['(action OrdersController#show)'] => 100,
                   ['(action OrdersController#show)', '(job ExportJob#perform)'] => 307,
                   ['(job ExportJob#perform)'] => 307, ['(task work)', '(job ImportJob#perform)'] => 407,
                   ['(task db:connect)'] => 11, ['(task db:seed)'] => 50, ['(task db:seed)', '(task db:index)'] => 13,
                   [] => 65 }, made)

    profile = report(saved, '--by', 'entry')
    entries = by_entry(profile, 'allocated')
    assert_equal profile['objects']['allocated'], entries.values.sum
    { 'OrdersController#index' => 2200, 'CartsController#index' => 1100, 'OrdersController#show' => 407,
      'ExportJob#perform' => 307, 'ImportJob#perform' => 407, 'rake db:connect' => 11, 'rake db:seed' => 50,
      'rake db:index' => 13, 'Sweeper#run' => 60, 'Object#mark' => 5 }.each do |entry, least|
      assert_operator entries.fetch(entry), :>=, least, entry
    end
    assert_empty entries.keys.grep(/ShopController|ShopJob|Sweeper#(perform|step)/)
    assert_match(/ACTION, JOB OR TASK\n.* OrdersController#index$/m, memprof!('report', saved, '--by', 'entry').out)
  end

  on_rubies 'a_task_and_an_inherited_job', Rubies::EACH_BUILD do |ruby|
    memprof!('run', '--stacks', 'all', '--', *ruby.command, File.join(TARGETS, 'entries/lookalikes.rb'))
    entries = by_entry(report('--by', 'entry'), 'allocated')
    { 'rake first' => 1000, 'rake second' => 2000, 'MailJob#perform' => 3000, 'PingJob#perform' => 4000 }
      .each { |entry, count| assert_in_delta count, entries.fetch(entry), 30, entry }
  end

  def test_a_default_recording_names_the_guilty_job_of_a_real_sidekiq
    redis = "redis://#{Servers::HOST}:#{Servers.redis}/7"
    sidekiq = start(['sidekiq', '-c', '3', '-r', File.join(TARGETS, 'entries/sidekiq_jobs.rb')],
                    env: { 'REDIS_URL' => redis }, err: File::NULL)
    memprof!('attach', sidekiq.pid)
    3.times { assert_equal %w[done done done], [sidekiq.ask('go'), sidekiq.read_line, sidekiq.read_line] }

    profile = report(sidekiq.pid, '--by', 'entry', '--sort', 'allocated-bytes')
    bytes = by_entry(profile, 'allocated_bytes')
    assert_equal %w[ExportJob#perform ThumbnailWorker#perform ChattyWorker#perform], bytes.keys.first(3)
    assert_in_epsilon 60 << 20, bytes['ExportJob#perform'], 0.05
    assert_in_epsilon 30 << 20, bytes['ThumbnailWorker#perform'], 0.05
    assert_in_epsilon 150_000, by_entry(profile, 'allocated')['ChattyWorker#perform'], 0.15
    assert_equal 'ExportJob#perform', report(sidekiq.pid, '--by', 'entry', '--sort', 'bytes')['entries'][0]['entry']
  end

  def test_redmine_has_its_actions_named_with_their_views
    with_redmine do |pid, port|
      memprof!('attach', pid)
      profile = under_load(port) do
        wait_until('enough is sampled') { report(pid, '--by', 'entry').then { _1 if _1['objects']['allocated'] > 500_000 } }
      end
      entries = by_entry(profile, 'allocated')
      actions = entries.select { |entry, _| entry.match?(/\A\w+Controller#\w+\z/) }
      assert_includes actions, 'IssuesController#index'
      assert_empty actions.keys.grep(/\AApplicationController/)
      assert_operator actions.values.sum, :>, 0.9 * entries.values.sum
    end
  end
end
