# frozen_string_literal: true

# Creates the database: 8 users, 3 public projects, and 300 issues with two comments each. The text
# and the assignments are the same every time.

require_relative 'instance'

class Seeder
  USERS = 8
  PROJECTS = 3
  ISSUES = 300
  COMMENTS = 2
  VOCABULARY = %w[cache crash email export invoice login memory queue report search slow timeout
                  upload worker].freeze

  def initialize
    @random = Random.new(1)
  end

  def run
    create_schema
    Redmine::DefaultData::Loader.load('en')
    Setting.login_required = '0'
    Setting.rest_api_enabled = '1'
    Setting.notified_events = []
    ActiveRecord::Base.transaction { create_records }
  end

  private

  def create_schema
    ActiveRecord::Migration.verbose = false
    ActiveRecord::Base.connection.migration_context.migrate
    ActiveRecord::Base.descendants.each(&:reset_column_information)
  end

  def create_records
    @trackers = Tracker.sorted.to_a
    @users = (1..USERS).map { |number| create_user(number) }
    projects = (1..PROJECTS).map { |number| create_project(number) }
    ISSUES.times do |index|
      issue = create_issue(projects[index % PROJECTS], index)
      COMMENTS.times do
        Journal.create!(journalized: issue, user: anyone, notes: words(25), notify: false)
      end
    end
  end

  def create_user(number)
    User.create!(login: "dev#{number}", firstname: 'Developer', lastname: number.to_s,
                 mail: "dev#{number}@example.invalid")
  end

  def create_project(number)
    project = Project.create!(identifier: "demo#{number}", name: "Demo #{number}", is_public: true,
                              trackers: @trackers)
    role = Role.givable.first
    @users.each { |user| Member.create!(project: project, principal: user, roles: [role]) }
    project
  end

  def create_issue(project, index)
    Issue.create!(project: project, tracker: @trackers.rotate(index / PROJECTS).first,
                  priority: IssuePriority.default, author: anyone, assigned_to: anyone,
                  subject: words(6), description: description((index / 2) + 1), notify: false)
  end

  # Markup and a link to another issue, so that showing it exercises the text formatter.
  def description(related_id)
    <<~TEXT.chomp
      #{words(40)}

      * #{words(5)}
      * *#{words(2)}* see ##{related_id}

      #{words(30)}
    TEXT
  end

  def anyone
    @users.sample(random: @random)
  end

  def words(count)
    Array.new(count) { VOCABULARY.sample(random: @random) }.join(' ')
  end
end

Seeder.new.run
